#include "machine.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "tine/error.hpp"

namespace tine::chaos {

using test::Words;
using test::operator+;

Machine::Machine(const std::filesystem::path& home, Words command, const Words& zookeepers)
    : disk_(home), log_(home.string() + ".log"), command_(std::move(command)) {
  for (const std::string& server : zookeepers) zookeeper_links_.emplace_back(server);
}

void Machine::set_zookeeper_links(Proxy::Mode mode) {
  for (Proxy& link : zookeeper_links_) link.set(mode);
}

void Machine::start(const Words& flags) {
  if (process_) return;
  test::append_file(log_, "--- a new process\n");
  log_start_ = std::filesystem::file_size(log_);
  met_outage_ = false;
  std::string zookeepers;
  for (const Proxy& link : zookeeper_links_) zookeepers += "," + link.address();
  const Words own{"--data=" + disk_.string(),
                  "--listen=" + query_address(),
                  "--cluster=zk://" + zookeepers.substr(1) + "/chaos",
                  "--peer-listen=" + peer_port_.address(),
                  "--advertise=" + peer_link_.address(),
                  "--param=version=" + std::to_string(version_)};
  process_.emplace(command_ + own + flags,
                   [&] { dup2(open(log_.c_str(), O_WRONLY | O_APPEND), STDERR_FILENO); });
}

void Machine::signal(int number) {
  if (process_) process_->signal(number);
}

void Machine::kill() {
  check();
  process_.reset();
}

void Machine::wipe() {
  kill();
  std::filesystem::remove_all(disk_);
}

void Machine::restart(int version) {
  // A process that has only just begun does not handle the signal yet.
  if (!is_warm()) kill();
  signal(SIGTERM);
  await_exit();
  version_ = version;
  start();
}

bool Machine::is_warm() const {
  const std::string said = log().substr(log_start_);
  return process_ && (said.find("works slot") != std::string::npos ||
                      said.find("has every slot") != std::string::npos);
}

void Machine::await_exit() {
  if (!process_) return;
  if (!test::eventually([&] { return !process_->running(); })) {
    throw Error(fmt::format("the process on {} does not end", name()));
  }
  if (const int code = process_->wait().code; code != 0) fail(code);
  process_.reset();
}

void Machine::check() {
  if (!process_ || process_->running()) return;
  const int code = process_->wait().code;
  const std::string said = log().substr(log_start_);
  const auto says = [&](const char* text) { return said.find(text) != std::string::npos; };
  const bool unreachable = says("cannot join the cluster") || says("cannot reach");
  if (code != 1 || !met_outage_ || !unreachable || says("joined the cluster")) fail(code);
  process_.reset();
}

void Machine::fail(int code) const {
  const std::string said = log().substr(log_start_);
  throw Error(fmt::format("the process on {} exited with {}. Its log ends:\n{}", name(), code,
                          said.substr(said.size() - std::min<std::size_t>(said.size(), 1500))));
}

}  // namespace tine::chaos
