#pragma once

#include <deque>

#include "job_test.hpp"
#include "kafka_testing.hpp"
#include "zookeeper_testing.hpp"

namespace tine::test {

/// Who does what, as `tine describe` tells it. Processes are named by their peer addresses.
struct Roles {
  std::int64_t workers = 0;
  std::string coordinator;
  Words slots;
  Words standbys;
};

/// One process of a cluster.
class Node : public LiveJob {
 public:
  /// Returns once it has joined.
  Node(const Words& command, std::string directory);

  Roles roles();
  /// A state of numbers by string, read page by page.
  Totals scan(const std::string& state);

  const std::string data;
  const std::string peer;
};

/// Gives each test a cluster of its own, on the shared servers.
class ClusterTest : public testing::Test {
 protected:
  /// The command for a process whose directory has this name.
  Words command(const std::string& directory, const Words& flags = {}) const;
  Node& start(const std::string& directory, const Words& flags = {});
  /// The running process with this peer address.
  Node& at(const std::string& peer);

  /// Runs a process in each directory to the end of the input.
  std::vector<Outcome> run_all(const Words& directories, const Words& flags = {});
  /// The same, expecting success. Returns the lines on their stdout, sorted.
  Words catch_up(const Words& directories, const Words& flags = {});
  /// The lines that `tine dump` gives for the directories together, sorted.
  Words dump(const Words& directories, const std::string& state) const;

  Scratch scratch;
  /// The executable, and its own flags.
  Words job;
  int workers = 2;
  std::string zookeeper = shared_zookeeper();
  std::string path = unique_zookeeper_path();
  std::string log_broker = shared_broker();
  std::deque<Node> nodes;
};

/// Appends sentences to each partition in turn, and counts their words in `model`. Returns the
/// addresses of the last records.
Words feed_words(const KafkaTopic& topic, int partitions, int sentences, Totals& model);

Words sorted(Words lines);

}  // namespace tine::test
