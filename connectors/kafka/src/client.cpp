#include "client.hpp"

#include <fmt/core.h>
#include <syslog.h>

#include <algorithm>
#include <utility>

#include "tine/detail/authorities.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail::kafka {
namespace {

constexpr int kShortWaitMs = 100;
constexpr int kPauseMs = 5;
constexpr int kSoundScramVersion = 0x020601ff;

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

int ms_until(Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::max<std::int64_t>(left.count(), 1));
}

}  // namespace

PartitionList to_list(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)
        ->offset = offset;
  }
  return list;
}

Client::Client(rd_kafka_type_t type, std::string brokers, const Properties& properties,
               DeliveryReport delivered)
    : brokers_(std::move(brokers)),
      delivered_(std::move(delivered)),
      roster_(Roster::of(brokers_, properties)) {
  start(type, properties);
  roster_->enrol(connections_);
}

Client::Client(Unlisted /*unused*/, std::string brokers, const Properties& properties)
    : brokers_(std::move(brokers)) {
  start(RD_KAFKA_PRODUCER, properties);
}

void Client::start(rd_kafka_type_t type, const Properties& properties) {
  debugging_ = properties.contains("debug");
  tokens_ = TokenKeeper::of(properties);
  const Properties defaults = {
      {"bootstrap.servers", roster_ ? roster_->seeds() : brokers_},
      {"client.id", "tine"},
      {"socket.nagle.disable", "true"},
      {"socket.keepalive.enable", "true"},
      {"reconnect.backoff.ms", "20"},
      {"reconnect.backoff.max.ms", "1000"},
      {"allow.auto.create.topics", "false"},
  };
  Config config(rd_kafka_conf_new());
  ErrorText text{};
  auto all = overlaid(defaults, properties);
  if (tokens_) {
    for (const char* name : {kTokenFile, kTokenCommand, kTokenExtensions}) all.erase(name);
  }
  // See `log`.
  if (type == RD_KAFKA_CONSUMER) all["debug"] += debugging_ ? ",topic" : "topic";
  for (const auto& [name, value] : all) {
    if (rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), text.data(), text.size()) !=
        RD_KAFKA_CONF_OK) {
      throw Error(fmt::format("librdkafka refuses the property {}: {}", name, text.data()));
    }
  }
  // From librdkafka 2.2 a full queue pauses fetching for this long. Older ones lack the property.
  rd_kafka_conf_set(config.get(), "fetch.queue.backoff.ms", "1", text.data(), text.size());
  // For the endpoint of OIDC's tokens, from librdkafka 2.11.
  if (const auto authorities = default_authorities();
      authorities && !all.contains("https.ca.location") && !all.contains("https.ca.pem")) {
    rd_kafka_conf_set(config.get(), "https.ca.location", authorities->c_str(), text.data(),
                      text.size());
  }

  rd_kafka_conf_set_opaque(config.get(), this);
  rd_kafka_conf_set_log_cb(config.get(), [](const rd_kafka_t* client, int level,
                                            const char* facility, const char* text) {
    static_cast<Client*>(rd_kafka_opaque(client))->log(level, facility, text);
  });
  rd_kafka_conf_set_error_cb(config.get(), [](rd_kafka_t*, int code, const char* why, void* self) {
    static_cast<Client*>(self)->hear(static_cast<ErrorCode>(code), why);
  });
  rd_kafka_conf_set_throttle_cb(config.get(),
                                [](rd_kafka_t*, const char*, std::int32_t, int ms, void* self) {
                                  auto& client = *static_cast<Client*>(self);
                                  const std::lock_guard lock(client.mutex_);
                                  if (ms > 0) client.throttled_at_ = Clock::now();
                                });
  rd_kafka_conf_set_connect_cb(
      config.get(), [](int socket, const sockaddr* to, int size, const char* broker, void* self) {
        return static_cast<Client*>(self)->connections_.open(socket, to, size, broker);
      });
  rd_kafka_conf_set_closesocket_cb(config.get(), [](int socket, void* self) {
    return static_cast<Client*>(self)->connections_.close(socket);
  });
  if (delivered_) {
    rd_kafka_conf_set_dr_msg_cb(config.get(),
                                [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
                                  static_cast<Client*>(self)->delivered_(*message);
                                });
  }
  handle_ = rd_kafka_new(type, config.get(), text.data(), text.size());
  if (handle_ == nullptr) {
    throw Error(
        fmt::format("cannot set up a Kafka client: {}; check the Kafka properties", text.data()));
  }
  std::ignore = config.release();
  if (tokens_) tokens_->enrol(handle_);
}

Client::~Client() {
  if (tokens_) tokens_->dismiss(handle_);
  if (roster_) roster_->dismiss(connections_);
  if (rd_kafka_type(handle_) == RD_KAFKA_PRODUCER) {
    rd_kafka_purge(handle_, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(handle_, 0);
  }
  topics_.clear();
  rd_kafka_destroy(handle_);
}

rd_kafka_topic_t* Client::topic(const std::string& name) {
  const std::lock_guard lock(mutex_);
  auto& topic = topics_[name];
  if (!topic) topic.reset(rd_kafka_topic_new(handle_, name.c_str(), nullptr));
  if (!topic) {
    throw Error(fmt::format("cannot use Kafka topic '{}': {}; check the Kafka properties", name,
                            rd_kafka_err2str(rd_kafka_last_error())));
  }
  return topic.get();
}

void Client::log(int level, std::string_view facility, std::string_view text) {
  // librdkafka gets over a fetch that finds the partition gone or its leader changed, and only this
  // debug line tells of it. The next fetch may come from a recreated or truncated log.
  if (facility == "BROKERUA") ++disconnects_;
  // Nor does any call tell that it now fetches from another topic of the same name.
  if (const auto end = text.find(" changed id from ");
      end != std::string_view::npos && !mentions(text, "from AAAAAAAAAAAAAAAAAAAAAA")) {
    const std::size_t begin = text.rfind(' ', end - 1) + 1;
    const std::lock_guard lock(recreated_mutex_);
    recreated_topic_ = text.substr(begin, end - begin);
    ++disconnects_;
  }
  // Failures reach their caller as errors, and one properties file serves producers and consumers.
  for (const auto* muted :
       {"FAIL", "CONFWARN", "TXNERR", "FATAL", "TERMINATE", "GETPID", "REQTMOUT"}) {
    if (facility == muted) return;
  }
  if (level <= LOG_WARNING) log_warning(fmt::format("librdkafka: {}", text));
  if (level > LOG_WARNING && debugging_) log_info(fmt::format("librdkafka: {}", text));
}

void Client::hear(ErrorCode code, std::string_view reason) {
  ++disconnects_;
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    ++outages_;
    return;
  }
  const std::lock_guard lock(mutex_);
  last_trouble_ = reason;
  // The code alone cannot tell a refusal from a broker that went away during the handshake.
  const bool cut_off = mentions(reason, "transport failure") || mentions(reason, "Timed out");
  // librdkafka's own OIDC keeps the token that it has, and tries again.
  if (mentions(reason, "Failed to acquire SASL OAUTHBEARER token") &&
      (!roster_ || roster_->has_answered())) {
    log_warning(fmt::format("librdkafka: {}; it tries again", reason));
  } else if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION && !cut_off) {
    refusal_ = fmt::format(
        "Kafka refused the credentials: {}; check sasl.mechanism, {} in the Kafka properties",
        reason,
        mentions(reason, "OAUTHBEARER") || tokens_ ? "and the token's source,"
                                                   : "sasl.username and sasl.password");
    if (mentions(reason, "SCRAM") && rd_kafka_version() < kSoundScramVersion) {
      refusal_ += fmt::format(
          ". Even the right password fails if the broker checks SCRAM's nonce strictly, as Kafka "
          "4.4 does: that needs librdkafka 2.6.1, and this is {}",
          rd_kafka_version_str());
    }
  } else if (mentions(reason, "certificate") || mentions(reason, "alert handshake failure")) {
    refusal_ = fmt::format(
        "TLS with Kafka failed: {}; check ssl.ca.location, ssl.certificate.location and "
        "ssl.key.location in the Kafka properties",
        reason);
  } else if (mentions(reason, "receive.message.max.bytes")) {
    // librdkafka would ask for it again for ever.
    refusal_ = fmt::format(
        "a reply from Kafka is too large ({}). If records are that large, raise that in the Kafka "
        "properties; if not, check the port and security.protocol",
        reason);
  }
}

void Client::poll(int timeout_ms) {
  rd_kafka_poll(handle_, timeout_ms);
  if (tokens_) tokens_->check();
  const std::lock_guard lock(mutex_);
  if (!refusal_.empty()) throw Error(refusal_);
}

bool Client::is_throttled() const {
  const std::lock_guard lock(mutex_);
  return throttled_at_ && Clock::now() - *throttled_at_ < std::chrono::minutes(2);
}

std::optional<std::string> Client::recreated_topic() const {
  const std::lock_guard lock(recreated_mutex_);
  return recreated_topic_;
}

int Client::next_wait(const Patience& patience) {
  poll();
  if (patience.cancelled()) throw Retry("the job no longer waits for Kafka");
  if (Clock::now() < patience.deadline) return std::min(kShortWaitMs, ms_until(patience.deadline));
  give_up();
}

void Client::give_up() const {
  const std::lock_guard lock(mutex_);
  throw Retry(fmt::format("no answer from Kafka at {}{}", brokers_,
                          last_trouble_.empty() ? "" : " (" + last_trouble_ + ")"));
}

void Client::fail(ErrorCode code, std::string_view action, std::string_view explanation) const {
  const auto text = fmt::format("cannot {} at {}: {}", action, brokers_,
                                explanation.empty() ? rd_kafka_err2str(code) : explanation);
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      throw Error(text + std::string(kGrantAdvice));
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      throw Error(text + "; lower transaction.timeout.ms in the Kafka properties");
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
      throw Error(text);
    default:
      throw Retry(text);
  }
}

Metadata Client::metadata(rd_kafka_topic_t* only, const Patience& patience) {
  // Waits are short while connecting, so that a refusal shows at once, and longer for a slow
  // answer.
  for (int stretch = 1;;) {
    const int wait_ms = std::min(next_wait(patience) * stretch, ms_until(patience.deadline));
    const rd_kafka_metadata_t* answer = nullptr;
    const auto code = rd_kafka_metadata(handle_, only == nullptr ? 1 : 0, only, &answer, wait_ms);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return Metadata(answer);
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT) {
      stretch = std::min(stretch * 2, 32);
      // librdkafka would keep asking the same broker, which may have frozen.
      if (stretch == 16) connections_.hang_up([](const std::string& /*broker*/) { return true; });
    }
    poll(kPauseMs);
  }
}

Layout Client::layout(const std::string& name, const Patience& patience) {
  for (;; poll(kPauseMs)) {
    const auto answer = metadata(topic(name), patience);
    if (answer->topic_cnt != 1) continue;
    const auto& found = *answer->topics;
    if (found.err == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE) continue;
    if (found.err != RD_KAFKA_RESP_ERR_NO_ERROR &&
        found.err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      fail(found.err, fmt::format("describe Kafka topic '{}'", name));
    }
    if (roster_ && found.partition_cnt > 0) roster_->note_topic(name, found.partition_cnt);
    return Layout(*answer);
  }
}

Layout Client::whole_layout(const Patience& patience) {
  return Layout(*metadata(nullptr, patience));
}

int Client::partition_count(const std::string& name, const Patience& patience) {
  return layout(name, patience).partitions(name);
}

std::string Client::cluster_id() const {
  char* const id = rd_kafka_clusterid(handle_, 0);
  std::string copy = id == nullptr ? "" : id;
  rd_kafka_mem_free(handle_, id);
  return copy;
}

std::pair<ErrorCode, Offsets> Client::ask_offsets(const Offsets& times, int wait_ms) {
  const auto list = to_list(times);
  auto code = rd_kafka_offsets_for_times(handle_, list.get(), wait_ms);
  Offsets offsets;
  for (const auto& found : elements(list->elems, list->cnt)) {
    if (found.err != RD_KAFKA_RESP_ERR_NO_ERROR) code = found.err;
    offsets[{found.topic, found.partition}] = found.offset;
  }
  // A partition that has no leader is left as it was asked.
  const bool answered = std::ranges::none_of(
      times, [&](const auto& asked) { return asked.second < 0 && offsets[asked.first] < 0; });
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR && !answered)
    code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
  return {code, std::move(offsets)};
}

Offsets Client::offsets_at(const Offsets& times, const Patience& patience) {
  if (times.empty()) return {};
  for (int stretch = 2;; stretch = std::min(stretch * 2, 32), poll(kPauseMs)) {
    const int wait_ms = std::min(next_wait(patience) * stretch, ms_until(patience.deadline));
    auto [code, offsets] = ask_offsets(times, wait_ms);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return std::move(offsets);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) fail(code, "list Kafka offsets");
  }
}

Event Client::administer(
    std::string_view action, const Patience& patience,
    const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send) {
  const Queue replies(rd_kafka_queue_new(handle_));
  const AdminOptions options(rd_kafka_AdminOptions_new(handle_, RD_KAFKA_ADMIN_OP_ANY));
  ErrorText text{};
  rd_kafka_AdminOptions_set_request_timeout(options.get(), ms_until(patience.deadline), text.data(),
                                            text.size());
  send(options.get(), replies.get());
  Event reply;
  while (!reply) reply.reset(rd_kafka_queue_poll(replies.get(), next_wait(patience)));
  if (const auto code = rd_kafka_event_error(reply.get()))
    fail(code, action, rd_kafka_event_error_string(reply.get()));
  return reply;
}

}  // namespace tine::detail::kafka
