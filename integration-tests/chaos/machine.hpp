#pragma once

#include "process.hpp"
#include "proxy.hpp"

namespace tine::chaos {

/// A disk, a log file and a network that can fail, on which one process of the job runs at a time.
class Machine {
 public:
  /// Its disk is `home`, and its log `home`.log. `command` lacks what differs between machines.
  Machine(const std::filesystem::path& home, test::Words command, const std::string& zookeeper);

  std::string name() const { return disk_.filename(); }
  const std::string& query_address() const { return query_port_.address(); }
  Proxy& zookeeper_link() { return zookeeper_link_; }
  /// Its address is the one by which the cluster knows this machine.
  Proxy& peer_link() { return peer_link_; }
  std::string log() const { return test::read_file(log_); }

  /// Unless a process runs.
  void start(const test::Words& flags = {});
  void signal(int number);
  void kill();
  void wipe();
  /// Throws unless its process exits with 0.
  void await_exit();

  /// Says that Kafka or ZooKeeper cannot be reached from here just now.
  void note_outage() { met_outage_ = true; }
  /// Throws if its process has exited by itself, unless an outage kept it from ever joining.
  void check();

 private:
  [[noreturn]] void fail(int code) const;

  const std::filesystem::path disk_;
  const std::string log_;
  const test::Words command_;
  Port query_port_;
  Port peer_port_;
  Proxy zookeeper_link_;
  Proxy peer_link_{peer_port_.address()};
  std::optional<test::Process> process_;
  /// These two are of the latest process.
  std::size_t log_start_ = 0;
  bool met_outage_ = false;
};

}  // namespace tine::chaos
