#pragma once

#include <deque>

#include "process.hpp"
#include "proxy.hpp"

namespace tine::chaos {

/// A disk, a log file and a network that can fail, on which one process of the job runs at a time.
class Machine {
 public:
  /// Its disk is `home`, and its log `home`.log. `command` lacks what differs between machines.
  Machine(const std::filesystem::path& home, test::Words command, const test::Words& zookeepers);

  std::string name() const { return disk_.filename(); }
  const std::string& query_address() const { return query_port_.address(); }
  /// The address by which the cluster knows this machine.
  const std::string& peer_address() const { return peer_link_.address(); }
  void set_zookeeper_links(Proxy::Mode mode);
  void set_peer_link(Proxy::Mode mode) { peer_link_.set(mode); }
  std::string log() const { return test::read_file(log_); }

  /// Unless a process runs.
  void start(const test::Words& flags = {});
  void signal(int number);
  void kill();
  void wipe();
  /// Stops its process in good order, and starts one of that version.
  void restart(int version);
  /// Whether its latest process has had a slot, or a copy of every slot.
  bool is_warm() const;
  int version() const { return version_; }
  /// Throws unless its process exits with 0.
  void await_exit();

  /// Says that Kafka, ZooKeeper or S3 cannot be reached from here just now.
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
  std::deque<Proxy> zookeeper_links_;
  Proxy peer_link_{peer_port_.address()};
  std::optional<test::Process> process_;
  int version_ = 0;
  /// These two are of the latest process.
  std::size_t log_start_ = 0;
  bool met_outage_ = false;
};

}  // namespace tine::chaos
