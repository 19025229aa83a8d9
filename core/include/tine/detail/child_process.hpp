#pragma once

#include <array>
#include <boost/describe/class.hpp>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tine/time.hpp"

namespace tine::detail {

class Descriptor {
 public:
  Descriptor() = default;
  /// Throws errno's cause if `number` is negative.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_ = -1;
};

/// Raises the soft limit, usually 1,024, since each file of a store and each client takes one.
void allow_all_descriptors();

/// Its end to read, and its end to write.
std::pair<Descriptor, Descriptor> make_pipe();

/// Process ids are reused, so one names a process only together with its start.
struct ProcessId {
  int pid = 0;
  std::uint64_t start_ticks = 0;
  std::string boot;
};
BOOST_DESCRIBE_STRUCT(ProcessId, (), (pid, start_ticks, boot))

struct ChildSetup {
  std::vector<std::string> command;
  /// Empty for this process's own.
  std::filesystem::path directory;
  /// NAME=VALUE. These come before this process's own, and so count in their place.
  std::vector<std::string> environment;
  /// The descriptors of its stdin, stdout and stderr. It gets no other.
  std::array<int, 3> standard{};
  /// It has a session of its own, and outlives this process. Otherwise the kernel kills it when the
  /// thread that started it ends.
  bool is_detached = false;
  /// The program is looked for on PATH, and may be a script with no #! line.
  bool as_in_a_shell = false;
};

/// A program in a process group of its own, so it is spared the Ctrl-C that asks its parent for an
/// orderly stop. It outlives this object. For one thread at a time.
class ChildProcess {
 public:
  /// Throws tine::Error if the program cannot be run.
  explicit ChildProcess(const ChildSetup& setup);
  /// A detached one that an earlier process started.
  explicit ChildProcess(ProcessId id) : id_(std::move(id)), is_detached_(true) {}

  const ProcessId& id() const { return id_; }

  /// Once it has ended, this kills all that it started.
  bool running();
  bool ends_within(Duration time);
  /// After it has ended. Such as "exited with code 1".
  std::string ending() const;
  bool succeeded() const { return status_ == 0; }

  /// Of a detached one with all that it started, a moment ago.
  std::uint64_t resident_bytes() const;

  void signal(int number);
  /// Kills it and waits.
  void kill();

 private:
  ProcessId id_;
  bool is_detached_;
  bool own_ = false;
  bool seen_running_ = false;
  bool ended_ = false;
  /// As from waitpid. Only a parent learns it.
  std::optional<int> status_;
};

}  // namespace tine::detail
