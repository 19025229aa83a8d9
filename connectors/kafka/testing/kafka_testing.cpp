#include "kafka_testing.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

#include <random>
#include <utility>

#include "admin.hpp"
#include "consumer.hpp"
#include "group.hpp"
#include "tine/detail/child_process.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
namespace kafka = detail::kafka;

constexpr int kTimeoutMs = 120'000;

kafka::Patience patience() { return kafka::within(std::chrono::milliseconds(kTimeoutMs)); }

/// Asks again while Kafka says that it is not ready.
template <class Request>
auto insist(Request request) {
  const auto limit = patience();
  while (true) {
    try {
      return request(limit);
    } catch (const Retry&) {
      if (kafka::Clock::now() > limit.deadline) throw;
      std::this_thread::sleep_for(20ms);
    }
  }
}

void check(kafka::ErrorCode code) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw Error(rd_kafka_err2str(code));
}

void check(rd_kafka_error_t* error) {
  if (const kafka::Failure failure{error}) throw Error(rd_kafka_error_string(error));
}

KafkaRecord to_record(const rd_kafka_message_t& message) {
  const auto text = [](const void* data, std::size_t size) {
    return std::optional<std::string>(kafka::bytes_at(data, size));
  };
  KafkaRecord record{.key = text(message.key, message.key_len),
                     .value = text(message.payload, message.len),
                     .timestamp = Time(Duration(rd_kafka_message_timestamp(&message, nullptr))),
                     .topic = rd_kafka_topic_name(message.rkt),
                     .partition = message.partition,
                     .offset = message.offset};
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return record;
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  for (std::size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i) {
    record.headers.push_back({name, text(value, size)});
  }
  return record;
}

}  // namespace

std::string shared_broker() {
  const char* const address = std::getenv("TINE_TEST_KAFKA");
  if (address == nullptr || *address == '\0') {
    throw Error("this test needs Kafka: export TINE_TEST_KAFKA=$(scripts/kafka start)");
  }
  return address;
}

std::string unique_name(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}-{:08x}{:08x}", prefix, random(), random());
}

struct KafkaTopic::Admin : kafka::Consumer {
  using Consumer::Consumer;
};

KafkaTopic::KafkaTopic(TopicOptions options)
    : options_(std::move(options)),
      admin_(std::make_unique<Admin>(options_.broker, kafka::Properties())) {
  create();
}

KafkaTopic::~KafkaTopic() {
  const char* const shared = std::getenv("TINE_TEST_KAFKA");
  if (shared == nullptr || broker() != shared) return;
  error_of([&] { remove(); });
}

void KafkaTopic::create() const {
  insist([&](const auto& limit) {
    const kafka::Answer answer =
        try_to_create(*admin_, {name(), options_.partitions, options_.replicas, options_.config},
                      kafka::Intent::create, limit);
    if (answer.code != RD_KAFKA_RESP_ERR_NO_ERROR)
      admin_->fail(answer.code, "create a topic", answer.explanation);
  });
  await_partitions();
}

void KafkaTopic::await_partitions() const {
  const auto limit = patience();
  while (admin_->partition_count(name(), limit) != options_.partitions) admin_->poll(2);
  kafka::Offsets ends;
  for (int i = 0; i < options_.partitions; ++i) ends[{name(), i}] = RD_KAFKA_OFFSET_END;
  admin_->offsets_at(ends, limit);
}

void KafkaTopic::remove() const {
  const kafka::Owner<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> topic(
      rd_kafka_DeleteTopic_new(name().c_str()));
  const auto limit = patience();
  admin_->administer("delete a topic", limit, [&](auto* options, auto* replies) {
    auto* request = topic.get();
    kafka::ErrorText text{};
    rd_kafka_AdminOptions_set_operation_timeout(options, kTimeoutMs, text.data(), text.size());
    rd_kafka_DeleteTopics(admin_->get(), &request, 1, options, replies);
  });
  while (admin_->partition_count(name(), limit) != 0) admin_->poll(2);
}

void KafkaTopic::recreate() const {
  remove();
  create();
}

void KafkaTopic::grow_to(int partitions) {
  kafka::ErrorText text{};
  const kafka::Owner<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> growth(
      rd_kafka_NewPartitions_new(name().c_str(), static_cast<std::size_t>(partitions), text.data(),
                                 text.size()));
  admin_->administer("add partitions", patience(), [&](auto* options, auto* replies) {
    auto* request = growth.get();
    rd_kafka_AdminOptions_set_operation_timeout(options, kTimeoutMs, text.data(), text.size());
    rd_kafka_CreatePartitions(admin_->get(), &request, 1, options, replies);
  });
  options_.partitions = partitions;
  await_partitions();
}

void KafkaTopic::delete_before(std::int64_t offset, int partition) const {
  const kafka::Owner<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> deletion(
      rd_kafka_DeleteRecords_new(kafka::to_list({{{name(), partition}, offset}}).get()));
  const auto reply =
      admin_->administer("delete records", patience(), [&](auto* options, auto* replies) {
        auto* request = deletion.get();
        rd_kafka_DeleteRecords(admin_->get(), &request, 1, options, replies);
      });
  check(rd_kafka_DeleteRecords_result_offsets(reply.get())->elems[0].err);
}

void KafkaTopic::append(const std::vector<std::string>& values, int partition) const {
  KafkaProducer producer(*this);
  for (const auto& value : values) producer.send({.value = value, .partition = partition});
  producer.flush();
}

std::vector<KafkaRecord> KafkaTopic::read() const {
  kafka::Consumer consumer(broker(), {}, {.queue_bytes = 256 << 20, .fetch_bytes = 1 << 20});
  const auto limit = patience();
  const int partitions = consumer.partition_count(name(), limit);
  std::vector<KafkaRecord> records;
  for (int number = 0; number < partitions; ++number) {
    const Partition partition{name(), number};
    const auto low = consumer.offsets_at({{partition, RD_KAFKA_OFFSET_BEGINNING}}, limit);
    kafka::Fetch fetch(consumer, partition, low.at(partition));
    for (auto message = fetch.await(limit); message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF;
         message = fetch.await(limit)) {
      check(message->err);
      records.push_back(to_record(*message));
    }
  }
  return records;
}

std::vector<std::string> KafkaTopic::values() const {
  std::vector<std::string> values;
  for (auto& record : read()) {
    if (record.value) values.push_back(std::move(*record.value));
  }
  return values;
}

std::int64_t KafkaTopic::end() const {
  kafka::Offsets ends;
  for (int i = 0; i < options_.partitions; ++i) ends[{name(), i}] = RD_KAFKA_OFFSET_END;
  std::int64_t sum = 0;
  for (const auto& [partition, offset] : admin_->offsets_at(ends, patience())) sum += offset;
  return sum;
}

std::optional<std::int64_t> KafkaTopic::group_offset(const std::string& group,
                                                     int partition) const {
  kafka::Group asked(options_.broker, {}, group);
  const auto offsets = insist([&](const auto& limit) {
    return asked.offsets({{{name(), partition}, 0}}, limit);
  });
  const auto found = offsets.find({name(), partition});
  return found == offsets.end() ? std::nullopt : std::optional(found->second);
}

void KafkaTopic::commit_group_offset(const std::string& group, std::int64_t offset,
                                     int partition) const {
  kafka::Group told(options_.broker, {}, group);
  insist([&](const auto& limit) { told.set_offsets({{{name(), partition}, offset}}, limit); });
}

struct KafkaProducer::State {
  State(const KafkaTopic& to, const KafkaProperties& properties)
      : client(RD_KAFKA_PRODUCER, to.broker(),
               kafka::overlaid({{"enable.idempotence", "true"},
                                {"compression.codec", "lz4"},
                                {"partitioner", "murmur2_random"},
                                {"linger.ms", "50"},
                                {"retry.backoff.ms", "5"},
                                {"queue.buffering.max.messages", "1000000"},
                                {"message.max.bytes", "100000000"}},
                               properties),
               [this](const rd_kafka_message_t& message) {
                 if (failure == RD_KAFKA_RESP_ERR_NO_ERROR) failure = message.err;
               }),
        topic(client.topic(to.name())) {}

  kafka::ErrorCode failure = RD_KAFKA_RESP_ERR_NO_ERROR;
  kafka::Client client;
  rd_kafka_topic_t* topic;
};

KafkaProducer::KafkaProducer(const KafkaTopic& topic, const KafkaProperties& properties)
    : state_(std::make_unique<State>(topic, properties)) {
  state_->client.partition_count(topic.name(), patience());
  if (properties.contains("transactional.id")) {
    check(rd_kafka_init_transactions(state_->client.get(), kTimeoutMs));
  }
}

KafkaProducer::~KafkaProducer() = default;

void KafkaProducer::send(const Outgoing& record) {
  const auto data = [](const auto& bytes) -> const char* {
    if (!bytes) return nullptr;
    return bytes->empty() ? "" : bytes->data();
  };
  const auto size = [](const auto& bytes) { return bytes ? bytes->size() : 0; };
  rd_kafka_headers_t* headers = nullptr;
  if (!record.headers.empty()) headers = rd_kafka_headers_new(record.headers.size());
  for (const auto& header : record.headers) {
    rd_kafka_header_add(headers, header.name.c_str(), -1, data(header.value),
                        static_cast<ssize_t>(size(header.value)));
  }
  const std::int64_t timestamp = record.timestamp.value_or(Time()).time_since_epoch().count();
  while (true) {
    const auto code = rd_kafka_producev(
        state_->client.get(), RD_KAFKA_VTYPE_RKT, state_->topic,       //
        RD_KAFKA_VTYPE_PARTITION, record.partition,                    //
        RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,                  //
        RD_KAFKA_VTYPE_KEY, data(record.key), size(record.key),        //
        RD_KAFKA_VTYPE_VALUE, data(record.value), size(record.value),  //
        RD_KAFKA_VTYPE_TIMESTAMP, timestamp, RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_END);
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      check(code);
      return;
    }
    state_->client.poll(10);
  }
}

void KafkaProducer::flush() {
  check(rd_kafka_flush(state_->client.get(), kTimeoutMs));
  check(std::exchange(state_->failure, RD_KAFKA_RESP_ERR_NO_ERROR));
}

void KafkaProducer::begin() { check(rd_kafka_begin_transaction(state_->client.get())); }

void KafkaProducer::commit() {
  flush();
  check(rd_kafka_commit_transaction(state_->client.get(), kTimeoutMs));
}

void KafkaProducer::abort() {
  flush();
  check(rd_kafka_abort_transaction(state_->client.get(), kTimeoutMs));
}

std::string free_address() {
  std::random_device random;
  while (true) {
    const auto port = static_cast<std::uint16_t>(10'000 + random() % 10'000);
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const detail::Descriptor trial(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (bind(trial.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
      return fmt::format("127.0.0.1:{}", port);
  }
}

std::map<std::string, TopicFacts> topic_facts(const std::string& brokers) {
  kafka::Consumer client(brokers, {});
  const kafka::Layout layout = client.whole_layout(patience());
  std::map<std::string, TopicFacts> all;
  for (const auto& [name, partitions] : layout.topics) {
    TopicFacts& facts = all[name];
    facts.in_sync = facts.replicas = layout.replicas(name);
    for (const auto& partition : partitions) {
      facts.leaders.push_back(partition.leader);
      facts.in_sync = std::min(facts.in_sync, partition.in_sync);
    }
  }
  return all;
}

int brokers_alive(const std::string& brokers) {
  kafka::Consumer client(brokers, {});
  return static_cast<int>(client.whole_layout(patience()).brokers.size());
}

std::string setting_of(const std::string& brokers, const std::string& topic,
                       const std::string& name) {
  kafka::Consumer client(brokers, {});
  return insist(
      [&](const auto& limit) { return topic_setting(client, topic, name, limit).value(); });
}

}  // namespace tine::test
