// Reads a topic, and writes the start of every second record to another, in transactions. That is
// what relay asks of librdkafka and of the broker, with no log or commit of its own. With
// --parse, it reads each bid to choose the large ones, as relay must.
#include <simdjson.h>

#include <cstdio>
#include <functional>
#include <future>

#include "driver/bare_consumer.hpp"

namespace tine::bench {
namespace {

/// As long as a row of relay's.
constexpr std::size_t kRowBytes = 54;
constexpr std::size_t kRowsPerTransaction = 50'000;
constexpr std::int64_t kLargePrice = 5000;
constexpr int kPatienceMs = 60'000;

void check(rd_kafka_error_t* failure) {
  if (failure != nullptr) throw std::runtime_error(rd_kafka_error_string(failure));
}

class BareProducer {
 public:
  BareProducer(const char* broker, const char* topic, int number) {
    const std::string id = "bare-relay-" + std::to_string(number);
    std::array<char, 512> error{};
    rd_kafka_conf_t* const config = rd_kafka_conf_new();
    for (const auto& [name, value] : {std::pair("bootstrap.servers", broker),
                                      {"transactional.id", id.c_str()},
                                      {"compression.codec", "lz4"},
                                      {"linger.ms", "100"},
                                      {"retry.backoff.ms", "1"},
                                      {"socket.nagle.disable", "true"},
                                      {"queue.buffering.max.messages", "10000000"}}) {
      if (rd_kafka_conf_set(config, name, value, error.data(), error.size()) != RD_KAFKA_CONF_OK) {
        throw std::runtime_error(error.data());
      }
    }
    // Without delivery reports, nothing wakes a commit that waits for them, and it polls at 10 ms.
    rd_kafka_conf_set_dr_msg_cb(config, [](rd_kafka_t*, const rd_kafka_message_t*, void*) {});
    client_ = rd_kafka_new(RD_KAFKA_PRODUCER, config, error.data(), error.size());
    if (client_ == nullptr) throw std::runtime_error(error.data());
    topic_ = rd_kafka_topic_new(client_, topic, nullptr);
    const rd_kafka_metadata_t* metadata = nullptr;
    if (rd_kafka_metadata(client_, 0, topic_, &metadata, kPatienceMs) == 0) {
      rd_kafka_metadata_destroy(metadata);
    }
    check(rd_kafka_init_transactions(client_, kPatienceMs));
  }
  BareProducer(const BareProducer&) = delete;
  ~BareProducer() {
    rd_kafka_topic_destroy(topic_);
    rd_kafka_destroy(client_);
  }

  /// Writes `rows`, each of kRowBytes, to one partition in one transaction.
  void write(std::string& rows) {
    check(rd_kafka_begin_transaction(client_));
    partition_ = (partition_ + 1) % kPartitions;
    std::array<rd_kafka_message_t, 256> messages{};
    for (std::size_t at = 0; at < rows.size();) {
      int count = 0;
      for (; count < std::ssize(messages) && at < rows.size(); at += kRowBytes) {
        messages[count++] = {.payload = rows.data() + at, .len = kRowBytes};
      }
      if (rd_kafka_produce_batch(topic_, partition_, 0, messages.data(), count) != count) {
        throw std::runtime_error("librdkafka refused a row");
      }
    }
    check(rd_kafka_commit_transaction(client_, kPatienceMs));
  }

 private:
  rd_kafka_t* client_ = nullptr;
  rd_kafka_topic_t* topic_ = nullptr;
  int partition_ = 0;
};

long relay(char** arguments, bool parses, int share, int shares) {
  BareProducer producer(arguments[1], arguments[3], share);
  BareConsumer consumer(arguments[1], arguments[2], share, shares);
  long count = 0;
  std::string rows;
  std::future<void> writing;
  simdjson::dom::parser parser;
  const auto is_wanted = [&](std::string_view bid) {
    if (!parses) return count % 2 == 0;
    return std::int64_t{parser.parse(bid.data(), bid.size())["price"]} >= kLargePrice;
  };
  while (!consumer.ended()) {
    consumer.poll([&](const rd_kafka_message_t& message) {
      ++count;
      if (is_wanted(value_of(message)) && message.len >= kRowBytes)
        rows += value_of(message).substr(0, kRowBytes);
    });
    if (rows.size() < kRowsPerTransaction * kRowBytes && !consumer.ended()) continue;
    if (writing.valid()) writing.get();
    writing = std::async(std::launch::async,
                         [&, full = std::exchange(rows, {})]() mutable { producer.write(full); });
  }
  writing.get();
  return count;
}

/// Writes every record as soon as it comes, for ever. A producer that begins a transaction before
/// its last one's markers are written waits 20 ms, so two take turns.
[[noreturn]] void relay_live(char** arguments) {
  std::array<BareProducer, 2> producers{
      {{arguments[1], arguments[3], 0}, {arguments[1], arguments[3], 1}}};
  BareConsumer consumer(arguments[1], arguments[2]);
  std::size_t turn = 0;
  for (std::string rows;; rows.clear()) {
    consumer.poll(
        [&](const rd_kafka_message_t& message) { rows += value_of(message).substr(0, kRowBytes); });
    if (!rows.empty()) producers.at(turn++ % 2).write(rows);
  }
}

}  // namespace
}  // namespace tine::bench

int main(int argc, char** argv) {
  using namespace tine::bench;
  const std::string_view option = argc == 5 ? argv[4] : "";
  if (option == "--live") relay_live(argv);
  if (argc != 4 && option != "--parse") {
    std::fputs("usage: bare-relay HOST:PORT FROM-TOPIC TO-TOPIC [--live | --parse]\n", stderr);
    return 2;
  }
  const long total = sum_of_shares(std::bind_front(relay, argv, option == "--parse"));
  std::printf("%ld\n", total);
}
