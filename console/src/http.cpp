#include "http.hpp"

#include <httplib.h>

#include <algorithm>
#include <ranges>

#include "tine/detail/json_write.hpp"

// cpp-httplib speaks the protocol here, but has no sockets. Its own server has no limit on a
// request's size or time, lets idle clients fill its pool of threads, and waits for them to stop.
namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMaxHeadBytes = std::size_t{16} << 10;
constexpr std::size_t kMaxBodyBytes = std::size_t{1} << 20;
/// For a request to arrive, and again for its reply to leave.
constexpr std::chrono::seconds kPatience(10);

const httplib::Headers kSafeHeaders{
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"}};

/// Seems to end once it has given all the bytes that it is allowed.
class LimitedStream final : public httplib::Stream {
 public:
  explicit LimitedStream(ByteStream& client) : client_(client) {}

  /// Chunks take more bytes than they hold.
  void begin_body() {
    allowed_ = 2 * kMaxBodyBytes;
    in_headers_ = false;
    in_body_ = true;
  }

  ssize_t read(char* bytes, std::size_t count) override {
    if (!escape_.empty()) return take(escape_, bytes, count);
    if (allowed_ == 0) return in_body_ ? -1 : 0;
    try {
      if (unread_.empty())
        unread_ = {buffer_.data(), client_.read_some(buffer_.data(), buffer_.size())};
    } catch (const std::exception&) {
      return -1;
    }
    const ssize_t taken = take(unread_, bytes, in_body_ ? std::min(count, allowed_) : 1);
    allowed_ -= static_cast<std::size_t>(taken);
    // The library decodes a header as if it were a URL, which would change a token.
    if (in_headers_ && *bytes == '%') escape_ = "25";
    in_headers_ |= !in_body_ && *bytes == '\n';
    return taken;
  }

  ssize_t write(const char* bytes, std::size_t count) override {
    try {
      client_.set_deadline(Clock::now() + kPatience);
      client_.write({bytes, count});
      return static_cast<ssize_t>(count);
    } catch (const std::exception&) {
      return -1;
    }
  }

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }

 private:
  static ssize_t take(std::string_view& from, char* bytes, std::size_t count) {
    const std::size_t taken = from.copy(bytes, count);
    from.remove_prefix(taken);
    return static_cast<ssize_t>(taken);
  }

  ByteStream& client_;
  std::array<char, 4096> buffer_;
  std::string_view unread_;
  std::string_view escape_;
  std::size_t allowed_ = kMaxHeadBytes;
  bool in_headers_ = false;
  bool in_body_ = false;
};

/// The library's own parser drops a parameter that is repeated, as a key may be.
std::multimap<std::string, std::string> parameters_of(const std::string& target) {
  std::multimap<std::string, std::string> parameters;
  const std::size_t mark = target.find('?');
  if (mark == std::string::npos) return parameters;
  for (const auto& part : std::views::split(std::string_view(target).substr(mark + 1), '&')) {
    const auto equals = std::ranges::find(part, '=');
    if (equals == part.begin()) continue;
    parameters.emplace(httplib::detail::decode_url({part.begin(), equals}, true),
                       httplib::detail::decode_url(
                           {equals == part.end() ? equals : equals + 1, part.end()}, true));
  }
  return parameters;
}

void refuse(httplib::Response& response, int status, std::string cause) {
  if (!is_utf8(cause))
    std::ranges::replace_if(
        cause, [](char c) { return (c & 0x80) != 0; }, '?');
  std::string body = R"({"error":)";
  write_json_string(cause, body);
  response.status = status;
  response.set_content(body + "}\n", "application/json");
  if (status == 401) response.set_header("WWW-Authenticate", "Bearer");
}

class Exchange final : httplib::Server {
 public:
  Exchange(ByteStream& client, const std::function<HttpReply(const HttpRequest&)>& handle)
      : client_(client), handle_(handle), stream_(client) {
    set_default_headers(kSafeHeaders);
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.get_header_value<std::uint64_t>("Content-Length") > kMaxBodyBytes) {
        refuse_body(response);
      } else if (request.has_header("Content-Encoding")) {
        refuse(response, 415, "a request's body may not be compressed");
      } else if (request.method == "POST") {
        return HandlerResponse::Unhandled;
      } else {
        answer(response);
      }
      return HandlerResponse::Handled;
    });
    Post("/", [this](const httplib::Request& /*request*/, httplib::Response& response,
                     const httplib::ContentReader& read) {
      const bool whole = read([this](const char* bytes, std::size_t count) {
        return request_.body.append(bytes, count).size() <= kMaxBodyBytes;
      });
      whole ? answer(response) : refuse_body(response);
    });
    set_error_handler(Handler([](const httplib::Request& /*request*/, httplib::Response& response) {
      if (!response.body.empty()) return;
      refuse(response, response.status,
             "this is not HTTP within the limits of 8 KiB for a line and 16 KiB for all headers");
    }));
  }

  void run() {
    client_.set_deadline(Clock::now() + kPatience);
    bool closed = false;
    process_request(stream_, true, closed, [this](httplib::Request& head) { take_head(head); });
  }

 private:
  void take_head(httplib::Request& head) {
    stream_.begin_body();
    request_ = {.method = head.method == "HEAD" ? "GET" : head.method,
                .path = std::exchange(head.path, "/"),
                .parameters = parameters_of(head.target),
                .host = head.get_header_value("Host"),
                .origin = head.get_header_value("Origin"),
                .authorization = head.get_header_value("Authorization")};
    // A body is plain bytes, and a reply is whole and not compressed.
    head.ranges.clear();
    head.headers.erase("Content-Type");
    head.headers.erase("Accept-Encoding");
    if (!head.has_header("Content-Length")) head.set_header("Content-Length", "0");
  }

  static void refuse_body(httplib::Response& response) {
    refuse(response, 413, "a request's body must be at most 1 MiB, and arrive within 10 s");
  }

  void answer(httplib::Response& response) {
    client_.while_busy([&] {
      try {
        const HttpReply reply = handle_(request_);
        response.status = reply.status;
        response.set_content(reply.body, reply.type);
      } catch (const HttpError& error) {
        refuse(response, error.status(), error.what());
      } catch (const std::exception& error) {
        refuse(response, 400, error.what());
      }
    });
  }

  ByteStream& client_;
  const std::function<HttpReply(const HttpRequest&)>& handle_;
  LimitedStream stream_;
  HttpRequest request_;
};

}  // namespace

void serve_http(ByteStream& client, const std::function<HttpReply(const HttpRequest&)>& handle) {
  Exchange(client, handle).run();
}

}  // namespace tine::detail
