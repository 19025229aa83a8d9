#include "tine/detail/console.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>

#include "api.hpp"
#include "page_files.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxConnections = 64;

std::string type_of(std::string_view file) {
  if (file.ends_with(".html")) return "text/html; charset=utf-8";
  if (file.ends_with(".css")) return "text/css; charset=utf-8";
  if (file.ends_with(".js")) return "text/javascript; charset=utf-8";
  return "image/svg+xml";
}

bool names_loopback(const std::string& host) {
  try {
    return is_loopback(parse_host_and_optional_port(boost::to_lower_copy(host)));
  } catch (const Error&) {
    return false;
  }
}

const Endpoint& if_safe(const Endpoint& address, bool guarded) {
  if (guarded || is_loopback(address)) return address;
  throw Error(
      fmt::format("--http {} is beyond loopback, so it needs --token-file, --read-token-file or "
                  "the --tls flags",
                  to_string(address)));
}

std::optional<HttpReply> answer_probe(const HttpRequest& request, ConsoleJobs& jobs) {
  if (request.path == "/healthz") return HttpReply{"ok\n", "text/plain"};
  if (request.path != "/readyz") return std::nullopt;
  return jobs.ready() ? HttpReply{"ready\n", "text/plain"}
                      : HttpReply{"not ready\n", "text/plain", 503};
}

}  // namespace

class Console::Impl {
 public:
  Impl(const Endpoint& address, Credentials credentials, const Tls& tls)
      : credentials_(std::move(credentials)),
        secure(tls != nullptr),
        server({.address = if_safe(address, guarded()),
                .flag = "--http",
                .tls = tls,
                .max_connections = kMaxConnections,
                .patience = std::chrono::seconds(10),
                .nicer_by = 10}) {}

  HttpReply handle(const HttpRequest& request, ConsoleJobs& jobs) const {
    check_site(request);
    if (request.path == "/metrics" || request.path.starts_with("/api/")) {
      check_token(request.authorization);
      return answer_api(request, jobs);
    }
    // The rest tell nothing of any job, and a scheduler's probe has no token.
    require_method(request, "GET");
    if (auto reply = answer_probe(request, jobs)) return std::move(*reply);
    for (const auto& [name, text] : kPageFiles) {
      if (request.path == (name == "index.html" ? "/" : "/" + std::string(name)))
        return {std::string(text), type_of(name)};
    }
    throw HttpError(404, "there is no such page; try /, /api/jobs or /metrics");
  }

 private:
  bool guarded() const { return secure || credentials_.configured(); }

  /// Another site can point a name of its own at loopback, or have a browser call here.
  void check_site(const HttpRequest& request) const {
    if (!guarded() && !request.host.empty() && !names_loopback(request.host)) {
      throw HttpError(403, "with no token or TLS, the console answers only to a loopback Host");
    }
    if (!request.origin.empty() && !boost::iequals(request.origin, "http://" + request.host) &&
        !boost::iequals(request.origin, "https://" + request.host)) {
      throw HttpError(403, "the console refuses a request whose Origin is not its own Host");
    }
  }

  void check_token(std::string_view authorization) const {
    constexpr std::string_view kScheme = "Bearer ";
    if (!credentials_.configured()) return;
    if (!boost::istarts_with(authorization, kScheme)) {
      throw HttpError(401, "this needs a token, sent as \"Authorization: Bearer TOKEN\"");
    }
    if (credentials_.grant(authorization.substr(kScheme.size())) == Permission::none) {
      throw HttpError(401, "that token is not the one in --token-file or --read-token-file");
    }
  }

  const Credentials credentials_;

 public:
  const bool secure;
  StreamServer server;
};

Console::Console(const Endpoint& address, Credentials credentials, const TlsFiles& tls)
    : impl_(std::make_unique<Impl>(address, std::move(credentials), load_tls(tls))) {}

Console::~Console() = default;

const Endpoint& Console::address() const { return impl_->server.address(); }

std::string Console::url() const {
  return fmt::format("{}://{}/", impl_->secure ? "https" : "http", to_string(address()));
}

void Console::start(ConsoleJobs& jobs) {
  impl_->server.start([&impl = *impl_, &jobs] {
    return http_conversation(
        [&](const HttpRequest& request) { return impl.handle(request, jobs); });
  });
}

void Console::stop() { impl_->server.stop(); }

ProbePort::ProbePort(const Endpoint& address)
    : server_(std::make_unique<StreamServer>(ServerOptions{.address = address,
                                                           .flag = "--probes",
                                                           .max_connections = kMaxConnections,
                                                           .patience = std::chrono::seconds(10)})) {
}

ProbePort::~ProbePort() = default;

const Endpoint& ProbePort::address() const { return server_->address(); }

void ProbePort::start(ConsoleJobs& jobs) {
  server_->start([&jobs] {
    return http_conversation([&](const HttpRequest& request) {
      require_method(request, "GET");
      if (auto reply = answer_probe(request, jobs)) return std::move(*reply);
      throw HttpError(404, "this port has only /healthz and /readyz");
    });
  });
}

}  // namespace tine::detail
