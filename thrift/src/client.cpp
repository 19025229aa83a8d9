#include "tine/client.hpp"

#include "tine/detail/credentials.hpp"
#include "tine/detail/query_client.hpp"

namespace tine {
namespace {

constexpr std::uint32_t kCallRows = 100'000;

Client::Reply public_reply(detail::QueryReply reply) {
  return {reply.txid, std::move(reply.rows), std::move(reply.next_page)};
}

}  // namespace

struct Client::Impl {
  Impl(const detail::Endpoint& server, const detail::Tls& tls, const Options& options)
      : job(server, tls, options.token_file.empty() ? "" : detail::read_token(options.token_file),
            options.job),
        timeout(options.timeout) {
    if (options.token_file.empty() || options.insecure) return;
    detail::refuse_bare_token(server, tls, "set .insecure");
  }

  detail::ReadOptions read(const After& after) const { return {0, after, timeout}; }

  detail::QueryClient job;
  Duration timeout;
};

Client::Client(const std::string& address) : Client(address, Options()) {}
Client::Client(const std::string& address, const Options& options)
    : impl_(std::make_unique<Impl>(
          detail::parse_endpoint(address),
          detail::load_tls({options.tls_cert, options.tls_key, options.tls_ca}), options)) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

Client::Reply Client::get(const std::string& state, const std::vector<std::string>& keys,
                          const After& after) {
  return public_reply(impl_->job.get(state, keys, impl_->read(after)));
}

Client::Reply Client::scan(const std::string& state, const Range& range, const After& after) {
  return public_reply(impl_->job.scan(
      state, {range.prefix, range.from, range.to, range.page, range.limit}, impl_->read(after)));
}

Client::Reply Client::top(const std::string& state, std::uint32_t count, const std::string& by,
                          const After& after) {
  return public_reply(impl_->job.top(state, count, by, impl_->read(after)));
}

Client::Reply Client::call(const std::string& function, const std::string& arguments,
                           const After& after) {
  return public_reply(impl_->job.call(function, arguments, kCallRows, impl_->read(after)));
}

Client::Reply Client::describe() { return public_reply(impl_->job.describe(impl_->read({}))); }

}  // namespace tine
