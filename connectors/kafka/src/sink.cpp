#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <set>
#include <utility>

#include "address.hpp"
#include "cursor.hpp"
#include "own_topics.hpp"
#include "producer.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/detail/kafka.hpp"
#include "tine/detail/log.hpp"
#include "topic_pattern.hpp"
#include "trouble.hpp"

namespace tine::detail {
namespace kafka {
namespace {

using namespace std::chrono_literals;
using Batches = Sink::Batches;

constexpr auto kOpenPatience = 30s;
constexpr auto kLimitPatience = 3s;
constexpr auto kRefusedPatience = 1s;
constexpr auto kRecountInterval = 30s;
constexpr auto kBetweenComplaints = 60s;
constexpr std::size_t kSmallTransaction = std::size_t{16} << 10;
constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();
// What Kafka's format adds to a record that travels alone.
constexpr std::size_t kFramingBytes = 128;
constexpr std::size_t kLargestBatch = 1'000'000;
constexpr std::size_t kCursorTag = std::numeric_limits<std::size_t>::max();

/// Visits the records with their batch and their number in the whole write. Returns the next
/// number.
template <class Visit>
std::size_t for_each_record(Batches batches, Visit visit, std::size_t tag = 0) {
  for (const auto* batch : batches) {
    batch->for_each([&](const RawRecord& record) { visit(*batch, record, tag++); });
  }
  return tag;
}

class KafkaSink final : public Sink {
 public:
  KafkaSink(const Address& address, SinkOptions options, const KafkaSettings& settings)
      : brokers_(address.brokers),
        topic_(address.pattern.empty() ? address.topics.at(0) : address.pattern),
        options_(std::move(options)),
        cursor_topic_(cursor_topic(options_)),
        writer_(writer_of(options_, topic_)),
        properties_(read_properties(settings.properties_file)) {
    if (!address.pattern.empty()) pattern_.emplace(address.pattern);
  }

  bool needs_topics() const override { return pattern_.has_value(); }

  void check_topic(const std::string& topic) const override {
    if (pattern_ ? pattern_->matches(topic) : topic == topic_) return;
    if (topic.empty()) {
      throw Misconfigured(
          fmt::format("an output names no topic, but the address is the pattern {}; give sink a "
                      "function for the topic, or set Record::topic",
                      topic_));
    }
    throw Error(fmt::format("an output is for the topic {}, but sink \"{}\" writes only to {}{}",
                            in_quotes(topic.substr(0, 250)), options_.name, topic_,
                            pattern_ ? ""
                                     : "; to let records choose, give its address a pattern, as in "
                                       "kafka://HOST:PORT/^alerts-.*"));
  }

  std::optional<TxId> open() override {
    producer_.reset();
    found_topics_.clear();
    Consumer consumer(brokers_, properties_, {.wait_ms = 1});
    batch_bytes_ = std::min(topic_limits(consumer, kOpenPatience).first, kLargestBatch);
    const Patience patience = open_patience();
    roster_ = consumer.roster();
    const Layout outputs = topics(consumer, patience);
    if (consumer.partition_count(cursor_topic_, patience) == 0) {
      create_own_topic(consumer, wanted_cursor_topic(consumer, cursor_topic_, outputs, patience),
                       Intent::create, patience);
      while (consumer.partition_count(cursor_topic_, patience) == 0) consumer.poll(2);
    }
    inspect_cursor(consumer, outputs, patience);
    auto producer = new_producer(cursor_topic_, patience);
    found_ = read_cursor(consumer, cursor_topic_, patience);
    spread(*producer);
    producer_ = std::move(producer);
    return found_ ? std::optional(found_->txid) : std::nullopt;
  }

  std::optional<TxId> begun() const override {
    return found_ && found_->part ? std::optional(found_->txid + 1) : std::nullopt;
  }

  /// A batch that is written in part counts as written, since it must not be repeated.
  std::optional<TxId> peek_cursor() override {
    Consumer consumer(brokers_, properties_, {.wait_ms = 1});
    topic_limits(consumer, kOpenPatience);
    const Patience patience = open_patience();
    if (consumer.partition_count(cursor_topic_, patience) == 0) return std::nullopt;
    inspect_cursor(consumer, topics(consumer, patience), patience);
    const auto cursor = read_cursor(consumer, cursor_topic_, patience, false);
    if (!cursor) return std::nullopt;
    return cursor->txid + (cursor->part ? 1 : 0);
  }

  std::optional<std::string> find_earlier_job() override {
    Consumer consumer(brokers_, properties_, {.wait_ms = 1});
    topic_limits(consumer, kOpenPatience);
    const Patience patience = open_patience();
    Offsets ends;
    for (const auto& [topic, partitions] : topics(consumer, patience).topics) {
      for (int number = 0; number < std::ssize(partitions); ++number)
        ends[{topic, number}] = RD_KAFKA_OFFSET_END;
    }
    if (ends.empty()) return {};
    // A topic that was made anew holds nobody's output.
    ends = consumer.offsets_at(ends, patience);
    if (std::ranges::all_of(ends, [](const auto& end) { return end.second == 0; })) return {};
    const auto found = earlier_cursor_topic(consumer, options_, topic_, patience);
    if (!found) return std::nullopt;
    return fmt::format("in the Kafka topic {}", *found);
  }

  void write(Batches batches) override {
    write_gathering(batches, [=] { return batches; });
  }

  void write_gathering(Batches batches, const std::function<Batches()>& gather) override {
    if (batches.empty()) return;
    if (!producer_) throw Retry("the Kafka sink is not open");
    // On any failure the producer is destroyed here, while the records' bytes still exist.
    auto producer = std::move(producer_);
    if (pattern_) find_topics(batches, producer->client());
    if (Clock::now() >= next_recount_) spread(*producer);
    try {
      transact(*producer, batches, gather);
    } catch (const Retry&) {
      if (options_.cancelled() || producer->age() < producer->timeout() * 9 / 10) throw;
      if (producer->sent_bytes() > kSmallTransaction) most_bytes_ = producer->sent_bytes() / 4;
      throw Retry(fmt::format(
          "a transaction took longer than transaction.timeout.ms, {} s, so the next will be "
          "smaller: {}",
          producer->timeout() / 1s, trouble(*producer)));
    }
    found_.reset();
    producer_ = std::move(producer);
  }

  std::size_t max_record_bytes() const override {
    std::size_t limit = kNoLimit;
    try {
      Consumer consumer(brokers_, properties_);
      limit = topic_limits(consumer, kLimitPatience).second;
    } catch (const Retry&) {
      // A guess could reject sound records. One that is too large will be refused when written.
      limit = kNoLimit;
    }
    if (const auto own = properties_.find("message.max.bytes"); own != properties_.end()) {
      limit = std::min<std::size_t>(limit, std::stoull(own->second, nullptr, 0));
    }
    return limit == kNoLimit ? limit : limit - std::min(limit, kFramingBytes);
  }

 private:
  Patience open_patience() const { return {Clock::now() + kOpenPatience, options_.cancelled}; }

  /// In one transaction, unless Kafka is so slow that it might time out. Then one ends early:
  /// between two batches, and within one only under a quota or after a timeout.
  void transact(Producer& producer, Batches batches, const std::function<Batches()>& gather) {
    const RawHeader header{kWriterHeader, writer_};
    cursors_.clear();
    // Of those in a transaction, the last counts.
    const auto send_cursor = [&](const Cursor& cursor) {
      const std::string& text = cursors_.emplace_back(encode_cursor(cursor));
      producer.send(producer.client().topic(cursor_topic_),
                    {.key = kCursorKey, .value = text, .headers = {&header, 1}}, kCursorTag);
    };
    const auto begin = [&] {
      producer.begin();
      // It goes first, so that its partition joins the transaction together with the others.
      send_cursor({batches.back()->txid()});
    };
    const auto flush = [&] {
      if (const auto& refused = producer.flush(); !refused.empty()) {
        producer.abort();
        blame(batches, refused);
      }
    };
    const auto commit = [&] {
      producer.commit();
      if (!producer.is_slow()) most_bytes_ += std::min(most_bytes_, kNoLimit - most_bytes_);
    };
    auto* const only_topic = pattern_ ? nullptr : producer.client().topic(topic_);
    const OutputBatch* current = nullptr;
    // Of the current batch: how many rows came before, and the last of those.
    std::uint64_t rows = 0;
    RawRecord previous;
    bool has_sent = false;
    const auto send = [&](const OutputBatch& batch, const RawRecord& record, std::size_t tag) {
      if (std::exchange(current, &batch) != &batch) rows = 0;
      if (found_ && is_written(batch, rows, record)) return void(++rows);
      if (has_sent && should_end(producer, rows > 0)) {
        Cursor reached{batch.txid() - 1};
        if (rows > 0) reached.part = {rows, anchor_of(previous).hash};
        send_cursor(reached);
        flush();
        commit();
        begin();
      }
      producer.send(only_topic != nullptr ? only_topic : producer.client().topic(topic_of(record)),
                    record, tag);
      has_sent = true;
      ++rows;
      previous.key = record.key;
      previous.value = record.value;
    };
    begin();
    const std::size_t records = for_each_record(batches, send);
    flush();
    // With a pattern, later records might go anywhere.
    const std::size_t sent = batches.size();
    if (!pattern_ && producer.takes_more_quickly()) batches = gather();
    if (batches.size() > sent) {
      send_cursor({batches.back()->txid()});
      for_each_record(batches.subspan(sent), send, records);
      flush();
    }
    commit();
  }

  bool should_end(const Producer& producer, bool is_within_batch) const {
    if (producer.sent_bytes() >= most_bytes_) return true;
    if (!producer.is_slow()) return false;
    return !is_within_batch ||
           (producer.age() > producer.timeout() / 6 && producer.client().is_throttled());
  }

  /// Rows are counted, since a savepoint gives them other offsets if one was diverted.
  bool is_written(const OutputBatch& batch, std::uint64_t index, const RawRecord& record) const {
    const auto& part = found_->part;
    if (!part || batch.txid() != found_->txid + 1) return false;
    if (index + 1 == part->rows && anchor_of(record).hash != part->last_hash) {
      throw Error(fmt::format(
          "it has written the first {} rows of txid {}, but not these. Divert none of those rows; "
          "if the data directory is an old copy, use the current one",
          part->rows, batch.txid()));
    }
    return index < part->rows;
  }

  void inspect_cursor(Client& client, const Layout& outputs, const Patience& patience) {
    const auto warning = inspect_cursor_topic(client, cursor_topic_, outputs, patience);
    if (warning && !std::exchange(has_warned_of_replicas_, true))
      log_warning(fmt::format("sink \"{}\": {}", options_.name, *warning));
  }

  std::string trouble(const Producer& producer) const {
    if (producer.client().is_throttled())
      return "a quota of Kafka's holds this client back; raise its producer_byte_rate";
    std::vector<std::string> names(found_topics_.begin(), found_topics_.end());
    if (!pattern_) names.push_back(topic_);
    names.push_back(cursor_topic_);
    return why_writes_wait(brokers_, properties_, names, options_.cancelled);
  }

  void complain_of_delay(const Producer& producer) {
    if (Clock::now() < next_complaint_) return;
    next_complaint_ = Clock::now() + kBetweenComplaints;
    log_warning(fmt::format("sink \"{}\" is slow: {}", options_.name, trouble(producer)));
  }

  std::unique_ptr<Producer> new_producer(const std::string& id, const Patience& patience) {
    auto producer = std::make_unique<Producer>(
        brokers_,
        overlaid(overlaid({{"batch.size", std::to_string(batch_bytes_)}}, properties_),
                 {{"transactional.id", id}}),
        Producer::Options{options_.buffer_bytes, options_.cancelled,
                          std::bind_front(&KafkaSink::complain_of_delay, this), cursor_topic_});
    // Left to find the leaders by itself, it would take half a second over the first transaction.
    if (!pattern_) producer->client().partition_count(topic_, patience);
    producer->client().partition_count(cursor_topic_, patience);
    producer->initialize(patience);
    return producer;
  }

  std::string topic_of(const RawRecord& record) const {
    return pattern_ ? std::string(record.topic) : topic_;
  }

  /// Those that exist.
  Layout topics(Client& client, const Patience& patience) const {
    if (pattern_) return pattern_->select(client.whole_layout(patience));
    Layout one = client.layout(topic_, patience);
    if (one.topics.empty()) throw Error(no_topic(topic_));
    return one;
  }

  std::string no_topic(const std::string& topic) const {
    return fmt::format("Kafka at {} has no topic '{}'; create it, or correct the address", brokers_,
                       topic);
  }

  /// librdkafka would wait long for a topic that does not exist, and then not say so.
  void find_topics(Batches batches, Client& client) {
    for_each_record(batches, [&](const OutputBatch& batch, const RawRecord& record, std::size_t) {
      if (found_topics_.contains(record.topic)) return;
      const std::string topic = topic_of(record);
      if (!pattern_->matches(topic)) {
        throw RowRefused(batch.txid(), record.offset,
                         fmt::format("its topic, '{}', does not match {}", topic, topic_));
      }
      if (client.partition_count(topic, open_patience()) == 0) {
        throw RowRefused(batch.txid(), record.offset, no_topic(topic));
      }
      found_topics_.insert(topic);
    });
  }

  /// Partitions may be added while the job runs.
  void spread(Producer& producer) {
    if (pattern_) return;
    Client& client = producer.client();
    producer.spread(client.topic(topic_), client.partition_count(topic_, open_patience()));
    next_recount_ = Clock::now() + kRecountInterval;
  }

  /// The least and the most bytes that its topics take in one request. Ask it first of a new
  /// client.
  std::pair<std::size_t, std::size_t> topic_limits(Client& client, Clock::duration time) const {
    const auto begun = Clock::now();
    const Patience patience{begun + time, options_.cancelled};
    // The engine has its own back-off, so refused connections end the wait early.
    const Patience unless_refused{
        patience.deadline, [&] {
          if (client.outages() != 0 && Clock::now() > begun + kRefusedPatience) client.give_up();
          return options_.cancelled();
        }};
    std::set<std::size_t> limits;
    for (const auto& [topic, partitions] : topics(client, unless_refused).topics) {
      const auto setting = topic_setting(client, topic, "max.message.bytes",
                                         {Clock::now() + time, options_.cancelled});
      limits.insert(setting ? std::stoull(*setting) : kNoLimit);
    }
    if (limits.empty()) return {kNoLimit, kNoLimit};
    return {*limits.begin(), *limits.rbegin()};
  }

  /// Finds the record at fault by sending the suspects one by one, in a transaction that aborts.
  [[noreturn]] void blame(Batches batches, const std::vector<Producer::Refusal>& suspects) {
    // The refusal left a gap in the first producer's sequence numbers.
    const auto prober = new_producer(cursor_topic_ + "-probe", open_patience());
    auto& producer = *prober;
    producer.begin();
    for_each_record(batches,
                    [&](const OutputBatch& batch, const RawRecord& record, std::size_t tag) {
                      if (!std::ranges::binary_search(suspects, tag, {}, &Producer::Refusal::tag))
                        return;
                      producer.send(producer.client().topic(topic_of(record)), record, tag);
                      const auto& refused = producer.flush();
                      if (refused.empty()) return;
                      const auto cause = explain(refused.front().code, record);
                      producer.abort();
                      throw RowRefused(batch.txid(), record.offset, cause);
                    });
    producer.abort();
    throw Retry(fmt::format(
        "Kafka topic '{}' refused a request ({}) but takes each of its records; if batch.size is "
        "set in the Kafka properties, lower it",
        topic_, rd_kafka_err2str(suspects.front().code)));
  }

  std::string explain(ErrorCode code, const RawRecord& record) const {
    std::string_view hint = "it is larger than max.message.bytes allows";
    if (code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP) {
      hint = "its timestamp is outside what the topic's message.timestamp settings allow";
    } else if (code == RD_KAFKA_RESP_ERR_INVALID_RECORD) {
      hint = record.key ? "it fails the broker's validation" : "a compacted topic needs a key";
    }
    return fmt::format("Kafka topic '{}' refuses the record: {} ({})", topic_of(record), hint,
                       rd_kafka_err2str(code));
  }

  std::string brokers_;
  /// Or the text of the pattern.
  std::string topic_;
  std::optional<TopicPattern> pattern_;
  std::set<std::string, std::less<>> found_topics_;
  SinkOptions options_;
  std::string cursor_topic_;
  std::string writer_;
  Properties properties_;
  std::shared_ptr<Roster> roster_;
  /// What `open` found, until the first write has ended.
  std::optional<Cursor> found_;
  /// Those of the latest write, which the producer does not copy.
  std::deque<std::string> cursors_;
  /// In one transaction. A timeout lowers it, and each quick commit doubles it.
  std::size_t most_bytes_ = kNoLimit;
  Clock::time_point next_complaint_;
  bool has_warned_of_replicas_ = false;
  std::size_t batch_bytes_ = kLargestBatch;
  Clock::time_point next_recount_;
  std::unique_ptr<Producer> producer_;
};

}  // namespace
}  // namespace kafka

std::string kafka_sink_topic(std::string_view address) {
  const auto parsed = kafka::parse_address(address);
  return parsed.pattern.empty() ? parsed.topics.at(0) : "";
}

std::unique_ptr<Sink> make_kafka_sink(std::string_view address, const SinkOptions& options,
                                      const KafkaSettings& settings) {
  const auto parsed = kafka::parse_address(address);
  if (parsed.topics.size() > 1) {
    throw Error(fmt::format(
        "sink '{}' writes to one topic, or to those of a ^PATTERN, but its address is '{}'",
        options.name, address));
  }
  return std::make_unique<kafka::KafkaSink>(parsed, options, settings);
}

}  // namespace tine::detail
