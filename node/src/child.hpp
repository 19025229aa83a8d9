#pragma once

#include <boost/describe/class.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tine/node/files.hpp"

namespace tine::node {

/// Process ids are reused, so one names a process only together with its start.
struct ProcessId {
  int pid = 0;
  std::uint64_t start_ticks = 0;
  std::string boot;
};
BOOST_DESCRIBE_STRUCT(ProcessId, (), (pid, start_ticks, boot))

struct Program {
  std::vector<std::string> command;
  /// Its working directory. Any lib/ in it comes first on the library path.
  fs::path directory;
  /// Its stdout and stderr are appended here.
  fs::path log;
  /// NAME=VALUE, besides the node's own.
  std::vector<std::string> environment;
};

/// A process in a session of its own, which outlives this object and the node, with all that it
/// starts in its process group. For one thread.
class Child {
 public:
  explicit Child(const Program& program);
  /// One that an earlier run of the node started.
  explicit Child(ProcessId id);
  Child(const Child&) = delete;

  const ProcessId& id() const { return id_; }

  /// Once it has ended, this kills the rest of its group.
  bool running();
  /// After it has ended. Such as "exited with code 1".
  std::string ending() const;
  bool succeeded() const { return status_ == 0; }

  /// Of its whole group, a moment ago.
  std::uint64_t resident_bytes() const;
  /// Kills it if it has more than `limit` resident bytes, which `ending` then says.
  void enforce(std::uint64_t limit);

  void signal(int number);
  /// Kills it and waits.
  void kill();

 private:
  ProcessId id_;
  bool own_ = false;
  bool seen_running_ = false;
  bool ended_ = false;
  /// As from waitpid. Only a parent learns it.
  std::optional<int> status_;
  std::string excess_;
};

}  // namespace tine::node
