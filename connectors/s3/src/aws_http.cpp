#include "aws_http.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <boost/property_tree/ptree.hpp>
#include <boost/url.hpp>

#include "aws_signature.hpp"
#include "aws_xml.hpp"
#include "tine/detail/authorities.hpp"
#include "tine/detail/storage_failure.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxAwsReplyBytes = std::size_t{32} << 20;
constexpr long kConnectSeconds = 5;
constexpr long kStalledSeconds = 15;

std::size_t keep_body(char* bytes, std::size_t /*one*/, std::size_t size, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + size > kMaxAwsReplyBytes) return 0;
  body.append(bytes, size);
  return size;
}

int ask_cancelled(void* cancelled, curl_off_t /*to_get*/, curl_off_t /*got*/,
                  curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return (*static_cast<const Cancelled*>(cancelled))() ? 1 : 0;
}

/// It keeps the thread's connections.
CURL* own_handle() {
  static const CURLcode kInitialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  thread_local const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> kHandle(
      kInitialised == CURLE_OK ? curl_easy_init() : nullptr, curl_easy_cleanup);
  if (!kHandle) throw Error("libcurl cannot start");
  return kHandle.get();
}

std::string header_of(CURL* curl, const char* name) {
  curl_header* header = nullptr;
  return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                 : "";
}

}  // namespace

boost::property_tree::ptree AwsReply::xml() const try {
  return read_aws_xml(body);
} catch (const Error& error) {
  throw Retry(fmt::format("its reply, with HTTP status {}, is {}", status, error.what()));
}

std::string AwsReply::problem() const {
  std::string text = fmt::format("HTTP status {}", status);
  try {
    // The rest of the body may repeat the request's token.
    const auto tree = xml();
    const auto& error = tree.get_child("ErrorResponse", tree);
    for (const char* const field : {"Error.Code", "Error.Message"}) {
      if (const auto said = error.get_optional<std::string>(field))
        text += fmt::format(": {:.300}", *said);
    }
  } catch (const Retry&) {
    return text;
  }
  return text;
}

AwsReply send_to_aws(const AwsRequest& request, const Cancelled& cancelled) {
  CURL* const curl = own_handle();
  const std::unique_ptr<CURL, decltype(&curl_easy_reset)> reset(curl, curl_easy_reset);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl, option, value); };
  const std::vector<std::string> lines = request.keys ? signed_headers(request) : request.headers;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const std::string& line : lines) {
    if (line.find_first_of("\r\n") != std::string::npos)
      throw StorageFailure("a token has a line break in it");
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  }
  AwsReply reply;
  std::array<char, CURL_ERROR_SIZE> cause{};
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kStalledSeconds);
  set(CURLOPT_ERRORBUFFER, cause.data());
  set(CURLOPT_WRITEFUNCTION, keep_body);
  set(CURLOPT_WRITEDATA, &reply.body);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, ask_cancelled);
  set(CURLOPT_XFERINFODATA, &cancelled);
  // A proxy would read what is not encrypted.
  if (request.url.starts_with("http:")) set(CURLOPT_NOPROXY, "*");
  if (const auto authorities = default_authorities()) set(CURLOPT_CAINFO, authorities->c_str());
  if (const auto authorities = aws_variable({"AWS_CA_BUNDLE"}))
    set(CURLOPT_CAINFO, authorities->c_str());
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    const std::string what = cause.front() != 0 ? cause.data() : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
      throw StorageFailure(what + "; check AWS_CA_BUNDLE");
    throw Retry(what);
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  reply.etag = header_of(curl, "ETag");
  reply.content_range = header_of(curl, "Content-Range");
  return reply;
}

std::string aws_escaped(std::string_view text, const char* kept) {
  return boost::urls::encode(text,
                             boost::urls::unreserved_chars + boost::urls::grammar::lut_chars(kept));
}

std::optional<std::string> aws_variable(std::initializer_list<const char*> names) {
  for (const char* const name : names) {
    if (const char* const value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return std::nullopt;
}

std::optional<std::string> aws_endpoint(std::initializer_list<const char*> names) {
  std::optional<std::string> url = aws_variable(names);
  if (!url) return url;
  const auto parsed = boost::urls::parse_uri(*url);
  if (!parsed || parsed->host().empty() || parsed->has_userinfo() || parsed->has_query() ||
      !(url->starts_with("http:") || url->starts_with("https:")))
    throw Error(
        fmt::format("{} must be a URL such as https://HOST:PORT", fmt::join(names, " or ")));
  url->erase(url->find_last_not_of('/') + 1);
  return url;
}

bool is_on_this_machine(const std::string& url) {
  const boost::urls::url_view parsed(url);
  return parsed.host() == "localhost" || parsed.host_ipv4_address().to_bytes().front() == 127 ||
         parsed.host_ipv6_address().is_loopback();
}

}  // namespace tine::detail
