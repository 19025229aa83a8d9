#pragma once

#include "cluster.hpp"

namespace tine::test {

/// The word count on three partitions, with so little memory that snapshots come soon.
class WordCountCluster : public ClusterTest {
 protected:
  static constexpr int kPartitions = 3;
  /// Enough for a snapshot of each of two slots.
  static constexpr int kMany = 300'000;

  WordCountCluster() {
    job = {"word-count", "--source", "sentences=" + topic.address(), "--memory", "64M"};
  }

  void feed(int sentences) { fed_ = feed_words(topic, kPartitions, sentences, model); }

  /// Waits until all that was fed has committed, and compares every count.
  void expect_exact(Node& node) {
    for (const std::string& record : fed_) node.await_commit(record);
    EXPECT_TRUE(node.scan("counts") == model) << node.err();
  }

  std::vector<std::filesystem::path> snapshots() const {
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch / "shared")) {
      if (entry.path().filename() == "SNAPSHOT") found.push_back(entry.path().parent_path());
    }
    return found;
  }

  KafkaTopic topic{kPartitions};
  Totals model;

 private:
  Words fed_;
};

}  // namespace tine::test
