#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server_group.hpp"
#include "tine/record.hpp"

// Real Kafka for tests. Every call waits for its effect, and throws if Kafka refuses.
namespace tine::test {

using KafkaProperties = std::map<std::string, std::string>;
using KafkaRecord = Record<std::string>;

/// HOST:PORT of the broker that tests share, from TINE_TEST_KAFKA. Throws if that is unset.
std::string shared_broker();

/// A name that no other test or run has.
std::string unique_name(std::string_view prefix);

struct TopicOptions {
  int partitions = 1;
  std::string broker = shared_broker();
  /// Topic settings, such as cleanup.policy.
  KafkaProperties config;
  std::string name = unique_name("topic");
  int replicas = -1;
};

/// What a cluster says of a topic, which need not be the test's own.
struct TopicFacts {
  /// By partition. -1 is none.
  std::vector<int> leaders;
  int replicas = 0;
  /// The least of any partition.
  int in_sync = 0;
};
std::map<std::string, TopicFacts> topic_facts(const std::string& brokers);
int brokers_alive(const std::string& brokers);
std::string setting_of(const std::string& brokers, const std::string& topic,
                       const std::string& name);

/// A new topic, deleted with this object if it is on the shared broker.
class KafkaTopic {
 public:
  explicit KafkaTopic(TopicOptions options = {});
  explicit KafkaTopic(int partitions) : KafkaTopic(TopicOptions{.partitions = partitions}) {}
  ~KafkaTopic();

  const std::string& name() const { return options_.name; }
  const std::string& broker() const { return options_.broker; }
  /// kafka://HOST:PORT/TOPIC
  std::string address() const { return "kafka://" + broker() + "/" + name(); }

  /// Appends records with no key to one partition.
  void append(const std::vector<std::string>& values, int partition = 0) const;

  /// What a read_committed consumer sees now, by partition and then offset.
  std::vector<KafkaRecord> read() const;
  /// The values of `read`, less tombstones.
  std::vector<std::string> values() const;

  /// The sum of the partitions' last stable offsets.
  std::int64_t end() const;

  /// The offset that a consumer group has committed.
  std::optional<std::int64_t> group_offset(const std::string& group, int partition = 0) const;
  void commit_group_offset(const std::string& group, std::int64_t offset, int partition = 0) const;

  void grow_to(int partitions);
  /// Drops the records below `offset`, as retention does.
  void delete_before(std::int64_t offset, int partition = 0) const;
  void remove() const;
  /// Deletes the topic and creates an empty one of the same name.
  void recreate() const;

 private:
  void create() const;
  void await_partitions() const;

  TopicOptions options_;
  struct Admin;
  std::unique_ptr<Admin> admin_;
};

struct Outgoing {
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  /// By default, the one that Java's producer picks.
  int partition = -1;
  std::vector<Header> headers;
  std::optional<Time> timestamp;
};

/// An idempotent lz4 producer to one topic. It is transactional if `properties` has a
/// transactional.id. Records that were not flushed or committed are dropped with it.
class KafkaProducer {
 public:
  explicit KafkaProducer(const KafkaTopic& topic, const KafkaProperties& properties = {});
  ~KafkaProducer();

  void send(const Outgoing& record);
  /// Returns once the broker has all that was sent.
  void flush();

  void begin();
  void commit();
  /// Flushes first, so that the aborted records take offsets.
  void abort();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A running broker of the test's own.
class PrivateBroker : public ServerGroup {
 public:
  /// `properties` and `flags` are those of scripts/kafka.
  explicit PrivateBroker(const std::string& properties = {}, const std::string& flags = {})
      : ServerGroup("kafka", 1, flags, properties) {}

  /// Holds a folder for each partition. Remove it while stopped to start as another cluster.
  std::filesystem::path data_directory() const { return directory() / "topics"; }
};

/// A HOST:PORT on loopback that nothing listens on, nor is given by the kernel.
std::string free_address();

}  // namespace tine::test
