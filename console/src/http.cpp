#include "http.hpp"

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/url/decode_view.hpp>
#include <ranges>
#include <sstream>

#include "tine/detail/json_write.hpp"

namespace tine::detail {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t kMaxLineBytes = std::size_t{8} << 10;
constexpr std::uint32_t kMaxHeadBytes = std::uint32_t{16} << 10;
constexpr std::size_t kMaxBodyBytes = std::size_t{1} << 20;
constexpr const char* kNotHttp =
    "this is not HTTP within the limits of 8 KiB for the first line and 16 KiB for all headers";

constexpr std::array<std::pair<const char*, const char*>, 5> kSafeHeaders{
    {{"Content-Security-Policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src "
      "'self'; "
      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'"},
     {"X-Content-Type-Options", "nosniff"},
     {"Cross-Origin-Resource-Policy", "same-origin"},
     {"Referrer-Policy", "same-origin"},
     {"Cache-Control", "no-store"}}};

std::string unescaped(std::string_view text, bool plus_is_space) {
  const auto escaped = boost::urls::make_pct_string_view(text);
  if (!escaped) throw HttpError(400, "a % in the address is not followed by two hex digits");
  return escaped->decode(boost::urls::encoding_opts(plus_is_space));
}

std::multimap<std::string, std::string> parameters_of(std::string_view query) {
  std::multimap<std::string, std::string> parameters;
  for (const auto& part : std::views::split(query, '&')) {
    const auto* const equals = std::ranges::find(part, '=');
    if (equals == part.begin()) continue;
    parameters.emplace(unescaped({part.begin(), equals}, true),
                       unescaped({equals == part.end() ? equals : equals + 1, part.end()}, true));
  }
  return parameters;
}

HttpReply refusal(int status, std::string cause) {
  if (!is_utf8(cause))
    std::ranges::replace_if(
        cause, [](char c) { return (c & 0x80) != 0; }, '?');
  std::string body = R"({"error":)";
  write_json_string(cause, body);
  return {body + "}\n", "application/json", status};
}

class HttpConversation final : public Conversation {
 public:
  explicit HttpConversation(HttpHandler handle) : handle_(std::move(handle)) {
    parser_.header_limit(kMaxHeadBytes);
    parser_.body_limit(kMaxBodyBytes);
  }

  bool take(std::string& unread) override {
    if (!parser_.is_header_done() && std::min(unread.find('\n'), unread.size()) > kMaxLineBytes &&
        parser_.get().target().empty()) {
      refused_ = refusal(414, kNotHttp);
    }
    while (!refused_ && !parser_.is_done() && !unread.empty()) {
      const bool had_head = parser_.is_header_done();
      boost::system::error_code failure;
      const std::size_t taken = parser_.put(boost::asio::buffer(unread), failure);
      unread.erase(0, taken);
      // The parser's own limit starts anew with each piece.
      if (!had_head && (head_bytes_ += taken) > kMaxHeadBytes) failure = http::error::header_limit;
      if (failure == http::error::need_more && unread.size() <= kMaxHeadBytes) return false;
      if (failure == http::error::body_limit) {
        refused_ = refusal(413, "a request's body must be at most 1 MiB");
      } else if (failure) {
        refused_ = refusal(400, kNotHttp);
      } else if (parser_.get().count(http::field::content_encoding) > 0) {
        refused_ = refusal(415, "a request's body may not be compressed");
      } else if (!had_head && parser_.get().count(http::field::expect) > 0) {
        return true;
      }
    }
    return refused_ || parser_.is_done();
  }

  Reply answer() override {
    if (!refused_ && !parser_.is_done()) return {"HTTP/1.1 100 Continue\r\n\r\n"};
    HttpReply reply = refused_ ? *refused_ : handled();
    http::response<http::string_body> response(static_cast<http::status>(reply.status), 11,
                                               std::move(reply.body));
    for (const auto& [name, value] : kSafeHeaders) response.set(name, value);
    response.set(http::field::content_type, reply.type);
    if (reply.status == 401) response.set(http::field::www_authenticate, "Bearer");
    response.keep_alive(false);
    response.prepare_payload();
    if (parser_.get().method() == http::verb::head) response.body().clear();
    std::ostringstream bytes;
    bytes << response;
    return {std::move(bytes).str(), true};
  }

 private:
  HttpReply handled() try {
    auto& request = parser_.get();
    const std::string_view target = request.target();
    const std::size_t mark = std::min(target.find('?'), target.size());
    return handle_(
        {.method = request.method() == http::verb::head ? "GET" : request.method_string(),
         .path = unescaped(target.substr(0, mark), false),
         .parameters = parameters_of(target.substr(std::min(mark + 1, target.size()))),
         .host = request[http::field::host],
         .origin = request[http::field::origin],
         .authorization = request[http::field::authorization],
         .body = std::move(request.body())});
  } catch (const HttpError& error) {
    return refusal(error.status(), error.what());
  } catch (const std::exception& error) {
    return refusal(400, error.what());
  }

  HttpHandler handle_;
  http::request_parser<http::string_body> parser_;
  std::size_t head_bytes_ = 0;
  std::optional<HttpReply> refused_;
};

}  // namespace

std::unique_ptr<Conversation> http_conversation(HttpHandler handle) {
  return std::make_unique<HttpConversation>(std::move(handle));
}

}  // namespace tine::detail
