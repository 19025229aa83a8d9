#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "server_group.hpp"

// Real ZooKeeper for tests.
namespace tine::test {

/// HOST:PORT of the server that tests share, from TINE_TEST_ZOOKEEPER. Throws if that is unset.
std::string shared_zookeeper();

/// A path, with its leading slash, that no other test or run has.
std::string unique_zookeeper_path();

/// A running server of the test's own.
class PrivateZooKeeper : public ServerGroup {
 public:
  PrivateZooKeeper() : ServerGroup("zookeeper", 1) {}

  /// Remove it while stopped to start as a wiped server.
  std::filesystem::path data_directory() const { return directory() / "data"; }
};

/// Passes TCP connections on to a port on loopback, and loses their bytes on request.
class Relay {
 public:
  enum class Fault {
    none,
    /// Drops the next bytes from the server, and closes their connection. Then the fault is over.
    lose_reply,
    /// Drops all bytes, both ways.
    silence
  };

  /// `server` is 127.0.0.1:PORT.
  explicit Relay(const std::string& server);
  ~Relay();

  const std::string& address() const { return address_; }
  std::atomic<Fault> fault = Fault::none;

 private:
  void run(const std::stop_token& stop, int server_port);

  int listener_;
  std::string address_;
  std::jthread thread_;
};

}  // namespace tine::test
