#include "address.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>

#include "tine/error.hpp"

namespace tine::detail::kafka {
namespace {

constexpr std::string_view kScheme = "kafka://";
constexpr std::size_t kLongestTopic = 249;

bool fits_topic(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '-';
}

std::vector<std::string> split_commas(std::string_view text) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == ',') {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

bool is_host_and_port(std::string_view broker) {
  const auto colon = broker.rfind(':');
  if (colon == 0 || colon == std::string_view::npos) return false;
  const char* const end = broker.data() + broker.size();
  std::uint16_t port = 0;
  const auto parsed = std::from_chars(broker.data() + colon + 1, end, port);
  return parsed.ptr == end && port != 0 && broker.find(' ') == std::string_view::npos;
}

}  // namespace

Address parse_address(std::string_view text) {
  const auto wrong = [text](std::string_view cause) {
    return Error(fmt::format("the address '{}' {}; write kafka://HOST:PORT/TOPIC", text, cause));
  };
  if (text.find('@') != std::string_view::npos) {
    throw Error("a Kafka address takes no user or password; put them in the properties file");
  }
  if (text.find('=') != std::string_view::npos && text.find("/^") == std::string_view::npos) {
    throw Error("a Kafka address takes no settings; put them in the properties file");
  }
  if (!text.starts_with(kScheme)) throw wrong("is not Kafka's");
  const auto rest = text.substr(kScheme.size());
  const auto slash = rest.find('/');
  if (slash == std::string_view::npos || slash + 1 == rest.size()) throw wrong("names no topic");

  Address address{.brokers = std::string(rest.substr(0, slash))};
  if (!std::ranges::all_of(split_commas(address.brokers), is_host_and_port)) {
    throw wrong("has a broker that is not HOST:PORT");
  }
  const auto topics = rest.substr(slash + 1);
  if (topics.starts_with('^')) {
    address.pattern = topics;
    return address;
  }
  for (auto& topic : split_commas(topics)) {
    if (!is_topic_name(topic)) {
      throw wrong(
          "has a topic that is not 1 to 249 letters, digits, '.', '_' and '-' (a pattern starts "
          "with ^)");
    }
    if (std::ranges::count(address.topics, topic) == 0) address.topics.push_back(std::move(topic));
  }
  return address;
}

std::string log_brokers(std::string_view address) {
  const std::string text(address);
  try {
    const Address parsed = parse_address(text + (text.ends_with('/') ? "log" : "/log"));
    if (parsed.pattern.empty()) return parsed.brokers;
  } catch (const Error&) {
    if (text.find('@') != std::string::npos) throw;
  }
  throw Error(fmt::format(
      "the log's address '{}' is not kafka://HOST:PORT[,HOST:PORT]; Tine names the topic itself",
      address));
}

std::string cursor_topic_prefix(const std::string& job) {
  return topic_safe(fmt::format("{}{:.60}-", kCursorTopicPrefix, job));
}

std::string log_topic_prefix(const std::string& job) {
  return topic_safe(fmt::format("{}{:.60}-", kLogTopicPrefix, job));
}

bool is_topic_name(std::string_view text) {
  return !text.empty() && text.size() <= kLongestTopic && std::ranges::all_of(text, fits_topic);
}

std::string topic_safe(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return !fits_topic(c); }, '-');
  return text;
}

}  // namespace tine::detail::kafka
