#pragma once

#include <string>
#include <vector>

#include "tine/detail/child_process.hpp"
#include "tine/node/files.hpp"

namespace tine::node {

using detail::ProcessId;

struct Program {
  std::vector<std::string> command;
  /// Its working directory. Any lib/ in it comes first on the library path.
  fs::path directory;
  /// Its stdout and stderr are appended here.
  fs::path log;
  /// NAME=VALUE, besides the node's own.
  std::vector<std::string> environment;
};

/// A detached process that has a log and a limit of memory.
class Child : public detail::ChildProcess {
 public:
  explicit Child(const Program& program);
  explicit Child(ProcessId id) : ChildProcess(std::move(id)) {}

  /// Kills it if it has more than `limit` resident bytes, which `outcome` then says.
  void enforce(std::uint64_t limit);
  std::string outcome() const { return excess_.empty() ? ending() : excess_; }

 private:
  std::string excess_;
};

}  // namespace tine::node
