#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "handles.hpp"
#include "layout.hpp"
#include "roster.hpp"
#include "tine/source.hpp"
#include "token_keeper.hpp"

namespace tine::detail::kafka {

using Clock = std::chrono::steady_clock;
using Offsets = std::map<Partition, std::int64_t>;

inline constexpr std::string_view kGrantAdvice =
    "; grant this client the access. The job's `check` prints the ACLs that it needs";

/// How long a request may wait.
struct Patience {
  Clock::time_point deadline;
  std::function<bool()> cancelled = [] { return false; };
};

inline Patience within(Clock::duration time) { return {Clock::now() + time}; }

PartitionList to_list(const Offsets& offsets);

/// One librdkafka instance. Requests throw Retry if asking again may help, and Error if not.
class Client {
 public:
  using DeliveryReport = std::function<void(const rd_kafka_message_t&)>;

  Client(rd_kafka_type_t type, std::string brokers, const Properties& properties,
         DeliveryReport delivered = {});
  struct Unlisted {};
  /// For a Roster's own client, which is on none.
  Client(Unlisted /*unused*/, std::string brokers, const Properties& properties);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  rd_kafka_t* get() const { return handle_; }
  const std::string& brokers() const { return brokers_; }
  /// While it is held, new clients can find the cluster through any of its brokers.
  const std::shared_ptr<Roster>& roster() const { return roster_; }
  /// A handle that lasts as long as the client.
  rd_kafka_topic_t* topic(const std::string& name);

  /// Serves delivery reports and connection events. Throws Error if credentials were refused.
  void poll(int timeout_ms = 0);
  /// How often a connection or a partition's leader was lost, as of the latest `poll`.
  std::uint64_t disconnects() const { return disconnects_; }
  /// How often `poll` has heard that no broker is left.
  std::uint64_t outages() const { return outages_; }
  /// Whether a quota has held it back lately.
  bool is_throttled() const;
  /// A topic that it has known under two ids, if any.
  std::optional<std::string> recreated_topic() const;

  /// Polls, then throws Retry if patience has run out. Returns a short time to wait, in ms.
  int next_wait(const Patience& patience);
  /// Throws Retry, naming the latest trouble with the connection.
  [[noreturn]] void give_up() const;
  /// `explanation` is the broker's, if it gave one.
  [[noreturn]] void fail(ErrorCode code, std::string_view action,
                         std::string_view explanation = {}) const;

  /// It has no topic if there is no such one.
  Layout layout(const std::string& topic, const Patience& patience);
  /// With all the topics that this client may see.
  Layout whole_layout(const Patience& patience);
  /// The number of partitions, which is 0 if there is no such topic.
  int partition_count(const std::string& topic, const Patience& patience);
  /// As of the latest answer about topics.
  std::string cluster_id() const;

  /// For each partition, the first offset at or after a time in ms, RD_KAFKA_OFFSET_BEGINNING or
  /// RD_KAFKA_OFFSET_END. The end is the last stable offset. Negative if no record is that late.
  Offsets offsets_at(const Offsets& times, const Patience& patience);
  /// One attempt at that, which throws nothing.
  std::pair<ErrorCode, Offsets> ask_offsets(const Offsets& times, int wait_ms);

  /// Sends an admin request and returns its successful answer.
  Event administer(std::string_view action, const Patience& patience,
                   const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send);

 private:
  void start(rd_kafka_type_t type, const Properties& properties);
  Metadata metadata(rd_kafka_topic_t* only, const Patience& patience);
  void log(int level, std::string_view facility, std::string_view text);
  void hear(ErrorCode code, std::string_view reason);

  std::string brokers_;
  DeliveryReport delivered_;
  bool debugging_ = false;
  std::shared_ptr<Roster> roster_;
  std::shared_ptr<TokenKeeper> tokens_;
  Connections connections_;
  rd_kafka_t* handle_ = nullptr;
  std::atomic<std::uint64_t> disconnects_ = 0;
  std::atomic<std::uint64_t> outages_ = 0;

  mutable std::mutex mutex_;
  std::map<std::string, Owner<rd_kafka_topic_t, rd_kafka_topic_destroy>> topics_;
  std::string last_trouble_;
  std::string refusal_;
  std::optional<Clock::time_point> throttled_at_;

  /// librdkafka holds its own locks while it logs, and `topic` takes those under `mutex_`.
  mutable std::mutex recreated_mutex_;
  std::optional<std::string> recreated_topic_;
};

}  // namespace tine::detail::kafka
