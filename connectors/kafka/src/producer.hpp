#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client.hpp"
#include "tine/record.hpp"
#include "transaction_gap.hpp"

namespace tine::detail::kafka {

/// A transactional producer. Calls throw as Client's requests do, and it is of no use after that.
class Producer {
 public:
  /// A record that the broker, or librdkafka, will not take. Kafka refuses a whole request for one
  /// record's fault, so this may be an innocent neighbour.
  struct Refusal {
    std::size_t tag = 0;
    ErrorCode code = RD_KAFKA_RESP_ERR_NO_ERROR;
  };

  struct Options {
    std::size_t buffer_bytes = 0;
    std::function<bool()> cancelled;
    /// Called between waits, once a transaction is slow.
    std::function<void(const Producer&)> on_delay;
    /// Each transaction that commits writes to its one partition, and nobody else does.
    std::string own_topic;
  };

  Producer(std::string brokers, const Properties& properties, Options options);
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer();

  Client& client() { return client_; }
  const Client& client() const { return client_; }
  /// transaction.timeout.ms
  Clock::duration timeout() const { return timeout_; }
  /// Of the transaction, as of its latest wait.
  Clock::duration age() const { return age_; }
  bool is_slow() const { return age_ > timeout_ / 12; }
  std::size_t sent_bytes() const { return sent_bytes_; }

  /// Shuts out earlier producers of this transactional id, and settles their transactions.
  void initialize(const Patience& patience);
  void begin();
  /// From now on, this topic's records with no key take turns among so many partitions, in long
  /// runs. That fills the broker's batches, and spares librdkafka a choice for each record.
  void spread(rd_kafka_topic_t* topic, int partitions);
  /// The record's key and value must last until `flush` returns or the producer is destroyed. Does
  /// nothing once the transaction has failed.
  void send(rd_kafka_topic_t* topic, const RawRecord& record, std::size_t tag);
  /// Waits for all that was sent. Returns the refused records, in the order of their tags.
  const std::vector<Refusal>& flush();
  /// After `flush`: whether the transaction is small, and has the partitions that more records like
  /// its own would go to. A partition's first write takes several times as long as its next.
  bool takes_more_quickly() const;
  void commit();
  void abort();

 private:
  ErrorCode enqueue(rd_kafka_topic_t* topic, std::int32_t partition, const RawRecord& record,
                    std::size_t tag);
  void enqueue_staged();
  void next_run();
  void await_marker();
  void note_failure(ErrorCode code, std::size_t tag);
  int next_wait();
  void complete(std::string_view action, const std::function<rd_kafka_error_t*()>& step);

  Options options_;
  /// How much may be unacknowledged. It grows by what is acknowledged, so that little more is on
  /// its way than Kafka has shown it can take.
  std::size_t window_;
  Clock::duration timeout_;
  std::size_t unacknowledged_bytes_ = 0;
  std::uint64_t outages_ = 0;
  std::uint64_t departures_ = 0;
  /// The transaction's age when it last knew of no later departure.
  Clock::duration undisturbed_age_{};
  ErrorCode failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::vector<Refusal> refusals_;
  /// Records with only a key and a value, which librdkafka takes faster many at a time.
  std::vector<rd_kafka_message_t> staged_;
  rd_kafka_topic_t* staged_topic_ = nullptr;
  std::int32_t staged_partition_ = RD_KAFKA_PARTITION_UA;

  rd_kafka_topic_t* spread_topic_ = nullptr;
  std::int32_t spread_partitions_ = 1;
  std::int32_t run_partition_ = 0;
  std::size_t run_bytes_ = 0;
  /// Which of those partitions the transaction has written to.
  std::vector<bool> written_;
  bool has_keys_ = false;

  rd_kafka_topic_t* own_topic_ = nullptr;
  /// Of the latest record there, which the transaction's marker follows.
  std::int64_t own_offset_ = 0;
  Clock::duration quickest_commit_ = Clock::duration::max();

  TransactionGap gap_;
  bool has_flushed_ = false;
  Clock::time_point begun_;
  Clock::duration age_{};
  std::size_t sent_bytes_ = 0;
  Client client_;
};

}  // namespace tine::detail::kafka
