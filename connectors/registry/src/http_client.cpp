#include "http_client.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/url/parse.hpp>
#include <ranges>

#include "tine/detail/authorities.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kLongestReply = std::size_t{16} << 20;
// A batch waits for the reply, and must not time out.
constexpr long kConnectMs = 3'000;
constexpr long kCallMs = 8'000;

constexpr std::array<std::pair<std::string_view, CURLoption>, 6> kOptions{{
    {"basic.auth.user.info", CURLOPT_USERPWD},
    {"bearer.auth.token", CURLOPT_XOAUTH2_BEARER},
    {"ssl.ca.location", CURLOPT_CAINFO},
    {"ssl.certificate.location", CURLOPT_SSLCERT},
    {"ssl.key.location", CURLOPT_SSLKEY},
    {"ssl.key.password", CURLOPT_KEYPASSWD},
}};

std::string objection_to(const std::string& name, const std::string& value) {
  // Confluent's own files have these, to say that the value is in the file.
  if ((name == "basic.auth.credentials.source" && value == "USER_INFO") ||
      (name == "bearer.auth.credentials.source" && value == "STATIC_TOKEN")) {
    return {};
  }
  const auto names = kOptions | std::views::keys;
  if (std::ranges::count(names, name) == 0)
    return fmt::format("expected one of {}", fmt::join(names, ", "));
  if (name == "basic.auth.user.info" && value.find(':') == std::string::npos)
    return name + " must be USER:PASSWORD";
  if (name.ends_with(".location") && access(value.c_str(), R_OK) != 0)
    return "cannot read the file of " + name;
  return value.empty() ? name + " is empty" : "";
}

std::size_t keep_reply(char* bytes, std::size_t /*one*/, std::size_t size, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + size > kLongestReply) return 0;
  body.append(bytes, size);
  return size;
}

}  // namespace

RegistryHttp::RegistryHttp(std::string url, std::filesystem::path properties)
    : url_(std::move(url)), properties_file_(std::move(properties)) {
  if (url_.find('@') != std::string::npos) {
    throw Error("the URL takes no user or password; put them in --registry-properties");
  }
  const auto parsed = boost::urls::parse_uri(url_);
  const bool is_https = parsed && parsed->scheme_id() == boost::urls::scheme::https;
  if (!parsed || !(is_https || parsed->scheme_id() == boost::urls::scheme::http) ||
      parsed->host().empty() || parsed->has_query() || parsed->has_fragment()) {
    throw Error("expected a URL such as https://HOST:PORT or http://HOST:PORT/PATH");
  }
  is_private_ = is_https || parsed->host() == "localhost" ||
                parsed->host_ipv4_address().to_bytes().front() == 127 ||
                parsed->host_ipv6_address().is_loopback();
  url_.erase(url_.find_last_not_of('/') + 1);
  read_properties();
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialised != CURLE_OK || (curl_ = curl_easy_init()) == nullptr)
    throw Error("libcurl cannot start");
}

RegistryHttp::~RegistryHttp() { curl_easy_cleanup(curl_); }

Properties RegistryHttp::read_properties() const {
  Properties properties = read_properties_file(properties_file_, "registry", objection_to);
  const std::size_t logins =
      properties.count("basic.auth.user.info") + properties.count("bearer.auth.token");
  if (logins > 1)
    throw Error(properties_file_.string() + " has both a password and a token; keep one");
  if (logins > 0 && !is_private_)
    throw Error("a password or token is sent only over https, or to this machine");
  return properties;
}

RegistryHttp::Reply RegistryHttp::call(const std::string& path, const std::string& body) {
  Properties properties;
  try {
    // A token may have been renewed.
    properties = read_properties();
  } catch (const Error& error) {
    throw Retry(error.what());
  }
  const std::lock_guard lock(mutex_);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/vnd.schemaregistry.v1+json"),
      curl_slist_free_all);
  Reply reply;
  std::array<char, CURL_ERROR_SIZE> cause{};
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl_, option, value); };
  curl_easy_reset(curl_);
  set(CURLOPT_URL, (url_ + path).c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT_MS, kConnectMs);
  set(CURLOPT_TIMEOUT_MS, kCallMs);
  set(CURLOPT_ERRORBUFFER, cause.data());
  set(CURLOPT_WRITEFUNCTION, keep_reply);
  set(CURLOPT_WRITEDATA, &reply.body);
  // A proxy would see the credentials of a plain call to this machine.
  if (is_private_ && url_.starts_with("http:")) set(CURLOPT_NOPROXY, "*");
  if (const auto authorities = default_authorities()) set(CURLOPT_CAINFO, authorities->c_str());
  for (const auto& [name, option] : kOptions) {
    if (const auto found = properties.find(std::string(name)); found != properties.end())
      set(option, found->second.c_str());
  }
  if (properties.contains("bearer.auth.token")) set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  if (!body.empty()) {
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_POSTFIELDS, body.c_str());
  }
  const CURLcode code = curl_easy_perform(curl_);
  curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &reply.status);
  curl_easy_reset(curl_);
  if (code != CURLE_OK) {
    throw Retry(fmt::format("cannot reach the schema registry at {}: {}", url_,
                            cause.front() != 0 ? cause.data() : curl_easy_strerror(code)));
  }
  return reply;
}

}  // namespace tine::detail
