#include "producer.hpp"

#include <algorithm>
#include <bit>
#include <random>
#include <thread>
#include <utility>

namespace tine::detail::kafka {
namespace {

using namespace std::chrono_literals;

constexpr auto kStepPatience = 60s;
constexpr std::size_t kStagedRecords = 256;
constexpr std::size_t kRunBytes = std::size_t{2} << 20;
constexpr std::size_t kFirstWindow = std::size_t{1} << 20;
// Enough to keep the brokers busy. More would only push messages out of the processor's cache.
constexpr std::size_t kLargestBuffer = std::size_t{16} << 20;
constexpr int kFullBatchWaitMs = 5;
constexpr int kLastAbortMs = 100;
/// From librdkafka 2.3, a request that outlasts it closes its connection.
constexpr int kMarkerQueryMs = 1000;
constexpr auto kSlowTransaction = 5s;
constexpr auto kStuckTransaction = 4s;
constexpr auto kWaitAfterDeparture = 1500ms;

Properties producer_properties(const Properties& own) {
  Properties defaults = {
      {"linger.ms", "100"},  // A flush does not wait for it.
      {"retry.backoff.ms", "1"},
      {"partitioner", "murmur2_random"},
      {"compression.codec", "lz4"},
      {"message.max.bytes", "1000000000"},
      {"topic.metadata.refresh.interval.ms", "30000"},
  };
  // Under its other name, the user's choice would not replace the default.
  if (own.contains("queue.buffering.max.ms")) defaults.erase("linger.ms");
  if (own.contains("compression.type")) defaults.erase("compression.codec");
  // `send` keeps the bound, counting what librdkafka does not.
  return overlaid(overlaid(defaults, own), {{"queue.buffering.max.messages", "10000000"},
                                            {"queue.buffering.max.kbytes", "2097151"}});
}

Clock::duration transaction_timeout(const Properties& own) {
  const std::string given = value_of(own, "transaction.timeout.ms");
  return given.empty() ? 60s : std::chrono::milliseconds(std::stoll(given, nullptr, 0));
}

bool is_refusal(ErrorCode code) {
  return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
         code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
         code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP;
}

/// librdkafka takes a null pointer for an absent value, and an empty view may have one.
char* pointer_to(const std::optional<std::string_view>& bytes) {
  if (!bytes) return nullptr;
  return const_cast<char*>(bytes->empty() ? "" : bytes->data());
}

std::size_t size_of(const std::optional<std::string_view>& bytes) {
  return bytes ? bytes->size() : 0;
}

std::size_t header_bytes(const rd_kafka_message_t& message) {
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return 0;
  std::size_t total = 0;
  for_each_header(headers, [&](std::string_view /*name*/, const void* /*value*/, std::size_t size) {
    total += size + kMessageOverhead / 4;
  });
  return total;
}

}  // namespace

Producer::Producer(std::string brokers, const Properties& properties, Options options)
    : options_(std::move(options)),
      window_(std::min(kFirstWindow, options_.buffer_bytes)),
      timeout_(transaction_timeout(properties)),
      client_(RD_KAFKA_PRODUCER, std::move(brokers), producer_properties(properties),
              [this](const rd_kafka_message_t& message) {
                const std::size_t bytes =
                    message.key_len + message.len + header_bytes(message) + kMessageOverhead;
                unacknowledged_bytes_ -= bytes;
                window_ = std::min({window_ + bytes, options_.buffer_bytes, kLargestBuffer});
                if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
                  note_failure(message.err, std::bit_cast<std::size_t>(message._private));
                } else if (message.rkt == own_topic_) {
                  own_offset_ = message.offset;
                } else if (message.rkt == spread_topic_ && message.partition < spread_partitions_) {
                  written_[static_cast<std::size_t>(message.partition)] = true;
                  has_keys_ |= message.key != nullptr;
                }
              }) {
  own_topic_ = client_.topic(options_.own_topic);
}

// librdkafka fails an assertion if it is destroyed just as it adds a partition to a transaction.
// Once an abort has begun it adds none, so the outcome does not matter.
Producer::~Producer() {
  const Failure ignored(rd_kafka_abort_transaction(client_.get(), kLastAbortMs));
}

void Producer::initialize(const Patience& patience) {
  while (true) {
    const Failure failure(rd_kafka_init_transactions(client_.get(), client_.next_wait(patience)));
    if (!failure) return;
    if (rd_kafka_error_is_retriable(failure.get()) == 0) {
      client_.fail(rd_kafka_error_code(failure.get()), "start Kafka transactions");
    }
  }
}

void Producer::begin() {
  begun_ = Clock::now();
  age_ = undisturbed_age_ = {};
  departures_ = client_.roster()->departures();
  sent_bytes_ = 0;
  // A broker may have come and gone since the last transaction.
  client_.poll();
  outages_ = client_.outages();
  failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  refusals_.clear();
  written_.assign(static_cast<std::size_t>(spread_partitions_), false);
  has_keys_ = has_flushed_ = false;
  next_run();
  complete("begin a Kafka transaction", [&] { return rd_kafka_begin_transaction(client_.get()); });
}

void Producer::spread(rd_kafka_topic_t* topic, int partitions) {
  spread_topic_ = partitions > 0 ? topic : nullptr;
  spread_partitions_ = std::max(partitions, 1);
  std::random_device random;
  run_partition_ = std::uniform_int_distribution(0, spread_partitions_ - 1)(random);
}

void Producer::next_run() {
  run_partition_ = (run_partition_ + 1) % spread_partitions_;
  run_bytes_ = 0;
}

void Producer::send(rd_kafka_topic_t* topic, const RawRecord& record, std::size_t tag) {
  while (unacknowledged_bytes_ > window_ && failure_ == RD_KAFKA_RESP_ERR_NO_ERROR) {
    // Full batches go by themselves, and cost least. The others would linger without a flush.
    const int wait_ms = std::min(next_wait(), kFullBatchWaitMs);
    if (unacknowledged_bytes_ > window_) client_.poll(wait_ms);
    if (unacknowledged_bytes_ > window_) rd_kafka_flush(client_.get(), wait_ms);
  }
  if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const bool plain = record.headers.empty() && !record.timestamp;
  std::int32_t partition = RD_KAFKA_PARTITION_UA;
  if (!record.key && topic == spread_topic_) {
    if (run_bytes_ >= kRunBytes) next_run();
    run_bytes_ += size_of(record.value) + 1;
    partition = run_partition_;
  }
  if (!plain || topic != staged_topic_ || partition != staged_partition_) enqueue_staged();
  if (plain) {
    staged_topic_ = topic;
    staged_partition_ = partition;
    staged_.push_back({.payload = pointer_to(record.value),
                       .len = size_of(record.value),
                       .key = pointer_to(record.key),
                       .key_len = size_of(record.key),
                       ._private = std::bit_cast<void*>(tag)});
  } else if (const auto code = enqueue(topic, partition, record, tag)) {
    note_failure(code, tag);
    return;
  }
  const std::size_t bytes = size_of(record.key) + size_of(record.value) + kMessageOverhead;
  sent_bytes_ += bytes;
  unacknowledged_bytes_ += bytes;
  for (const auto& header : record.headers) {
    unacknowledged_bytes_ += size_of(header.value) + kMessageOverhead / 4;
  }
  if (staged_.size() == kStagedRecords || unacknowledged_bytes_ > window_) enqueue_staged();
}

void Producer::enqueue_staged() {
  if (staged_.empty()) return;
  rd_kafka_produce_batch(staged_topic_, staged_partition_, 0, staged_.data(),
                         static_cast<int>(staged_.size()));
  for (const auto& message : staged_) {
    if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    note_failure(message.err, std::bit_cast<std::size_t>(message._private));
  }
  staged_.clear();
}

ErrorCode Producer::enqueue(rd_kafka_topic_t* topic, std::int32_t partition,
                            const RawRecord& record, std::size_t tag) {
  rd_kafka_headers_t* headers = nullptr;
  if (!record.headers.empty()) headers = rd_kafka_headers_new(record.headers.size());
  for (const auto& header : record.headers) {
    rd_kafka_header_add(headers, pointer_to(header.name), std::ssize(header.name),
                        pointer_to(header.value), static_cast<ssize_t>(size_of(header.value)));
  }
  const std::int64_t timestamp = record.timestamp.value_or(Time()).time_since_epoch().count();
  const auto code = rd_kafka_producev(
      client_.get(), RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_PARTITION, partition,  //
      RD_KAFKA_VTYPE_KEY, pointer_to(record.key), size_of(record.key),                //
      RD_KAFKA_VTYPE_VALUE, pointer_to(record.value), size_of(record.value),          //
      RD_KAFKA_VTYPE_TIMESTAMP, timestamp, RD_KAFKA_VTYPE_HEADERS, headers,           //
      RD_KAFKA_VTYPE_OPAQUE, std::bit_cast<void*>(tag), RD_KAFKA_VTYPE_END);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && headers != nullptr) rd_kafka_headers_destroy(headers);
  return code;
}

void Producer::note_failure(ErrorCode code, std::size_t tag) {
  if (is_refusal(code)) refusals_.push_back({tag, code});
  // These only follow from the real cause, which may be reported after them.
  const bool vague = failure_ == RD_KAFKA_RESP_ERR_NO_ERROR ||
                     failure_ == RD_KAFKA_RESP_ERR__STATE ||
                     failure_ == RD_KAFKA_RESP_ERR__PURGE_QUEUE;
  if (vague) failure_ = code;
}

const std::vector<Producer::Refusal>& Producer::flush() {
  enqueue_staged();
  while (rd_kafka_flush(client_.get(), next_wait()) == RD_KAFKA_RESP_ERR__TIMED_OUT) {
    // A failed transaction sends nothing more, so what is queued would wait for its timeout.
    if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) {
      rd_kafka_purge(client_.get(), RD_KAFKA_PURGE_F_QUEUE);
    }
  }
  if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR && refusals_.empty()) {
    ErrorText text{};
    const auto fatal = rd_kafka_fatal_error(client_.get(), text.data(), text.size());
    // Asking to begin, which cannot succeed now, draws out why the transaction failed.
    if (fatal == RD_KAFKA_RESP_ERR_NO_ERROR &&
        (failure_ == RD_KAFKA_RESP_ERR__STATE || failure_ == RD_KAFKA_RESP_ERR__PURGE_QUEUE)) {
      const Failure why(rd_kafka_begin_transaction(client_.get()));
      if (why && rd_kafka_error_txn_requires_abort(why.get()) != 0) {
        failure_ = rd_kafka_error_code(why.get());
      }
    }
    client_.fail(fatal == RD_KAFKA_RESP_ERR_NO_ERROR ? failure_ : fatal, "write to Kafka");
  }
  if (!std::exchange(has_flushed_, true)) gap_.learn(sent_bytes_, Clock::now() - begun_);
  std::ranges::sort(refusals_, {}, &Refusal::tag);
  return refusals_;
}

bool Producer::takes_more_quickly() const {
  const auto written = std::ranges::count(written_, true);
  return sent_bytes_ <= TransactionGap::kSmallBytes &&
         written >= (has_keys_ ? spread_partitions_ : 1);
}

void Producer::commit() {
  const auto asked = Clock::now();
  complete("commit a Kafka transaction",
           [&] { return rd_kafka_commit_transaction(client_.get(), next_wait()); });
  quickest_commit_ = std::min(quickest_commit_, Clock::now() - asked);
  if (is_slow()) window_ = std::min(window_, sent_bytes_ / 4);
  // Here and not in `begin`, so that what is committed meanwhile joins the next transaction.
  await_marker();
  std::this_thread::sleep_for(gap_.length());
}

void Producer::await_marker() {
  // Asking distant or throttling brokers would take longer than it saves.
  if (quickest_commit_ > TransactionGap::kClientBackOff / 4 || client_.is_throttled()) return;
  if (options_.cancelled()) return;
  const Partition own{options_.own_topic, 0};
  await_marker_after(own_offset_, Clock::now() + TransactionGap::kClientBackOff, [&] {
    const auto [code, ends] = client_.ask_offsets({{own, RD_KAFKA_OFFSET_END}}, kMarkerQueryMs);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? std::optional(ends.at(own)) : std::nullopt;
  });
}

void Producer::abort() {
  complete("abort a Kafka transaction",
           [&] { return rd_kafka_abort_transaction(client_.get(), next_wait()); });
}

int Producer::next_wait() {
  const int wait_ms = client_.next_wait({Clock::now() + kStepPatience, options_.cancelled});
  age_ = Clock::now() - begun_;
  // A live broker may itself wait half a minute for one that has frozen, to check a write with it.
  if (client_.roster()->departures() == departures_) {
    undisturbed_age_ = age_;
  } else if (age_ > kStuckTransaction && age_ - undisturbed_age_ > kWaitAfterDeparture) {
    throw Retry(
        "a broker has left Kafka's cluster, and the transaction that was open did not go on");
  }
  if (age_ > kSlowTransaction && options_.on_delay) options_.on_delay(*this);
  // librdkafka counts a broker as down until it next needs it, so a rolling restart downs them all.
  if (client_.outages() != outages_ && client_.roster()->is_silent()) {
    client_.fail(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN, "write to Kafka");
  }
  return wait_ms;
}

/// A step that timed out goes on where it was when it is called again.
void Producer::complete(std::string_view action, const std::function<rd_kafka_error_t*()>& step) {
  const auto deadline = Clock::now() + kStepPatience;
  while (const Failure failure{step()}) {
    if (rd_kafka_error_is_retriable(failure.get()) == 0 || Clock::now() > deadline) {
      client_.fail(rd_kafka_error_code(failure.get()), action);
    }
  }
}

}  // namespace tine::detail::kafka
