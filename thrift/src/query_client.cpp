#include "tine/detail/query_client.hpp"

#include <algorithm>

#include "Job.h"
#include "caller.hpp"
#include "wire_copy.hpp"

namespace tine::detail {

class QueryClient::Impl {
 public:
  Impl(Endpoint address, Tls tls, std::string token, std::string job)
      : caller_(std::move(address), std::move(tls), std::move(token)), job_(std::move(job)) {}

  /// `send(client, reply, options)` makes the call.
  template <class Send>
  QueryReply ask(ReadOptions options, Send send, Caller::Kind kind = Caller::Kind::repeatable) {
    options.seen = std::max(seen_, options.seen);
    wire::Reply reply;
    caller_.call(job_, options, kind,
                 [&](const Caller::Protocol& protocol, const wire::Options& sent) {
                   wire::JobClient job(protocol);
                   send(job, reply, sent);
                 });
    seen_ = std::max(seen_, static_cast<TxId>(reply.txid));
    return {static_cast<TxId>(reply.txid), std::move(reply.rows), std::move(reply.next_page),
            std::move(reply.columns)};
  }

 private:
  Caller caller_;
  std::string job_;
  TxId seen_ = 0;
};

QueryClient::QueryClient(Endpoint address, Tls tls, std::string token, std::string job)
    : impl_(std::make_unique<Impl>(std::move(address), std::move(tls), std::move(token),
                                   std::move(job))) {}

QueryClient::~QueryClient() = default;

QueryReply QueryClient::get(const std::string& state, const std::vector<std::string>& keys,
                            const ReadOptions& options) {
  return impl_->ask(options, [&](auto& client, auto& reply, const auto& sent) {
    client.get(reply, state, keys, sent);
  });
}

QueryReply QueryClient::scan(const std::string& state, const ScanRange& range,
                             const ReadOptions& options) {
  wire::ScanRange keys;
  keys.prefix = range.prefix;
  keys.from_key = range.from;
  keys.to_key = range.to;
  keys.page = range.page;
  keys.limit = to_wire(range.limit);
  return impl_->ask(options, [&](auto& client, auto& reply, const auto& sent) {
    client.scan(reply, state, keys, sent);
  });
}

QueryReply QueryClient::top(const std::string& state, std::uint32_t count, const std::string& field,
                            const ReadOptions& options) {
  return impl_->ask(options, [&](auto& client, auto& reply, const auto& sent) {
    client.top(reply, state, to_wire(count), field, sent);
  });
}

QueryReply QueryClient::call(const std::string& function, const std::string& arguments,
                             std::uint32_t row_limit, const ReadOptions& options) {
  return impl_->ask(options, [&](auto& client, auto& reply, const auto& sent) {
    client.call(reply, function, arguments, to_wire(row_limit), sent);
  });
}

QueryReply QueryClient::sql(const std::string& select, const ReadOptions& options) {
  return impl_->ask(options, [&](auto& client, auto& reply, const auto& sent) {
    client.sql(reply, select, sent);
  });
}

QueryReply QueryClient::describe(const ReadOptions& options) {
  return impl_->ask(
      options, [&](auto& client, auto& reply, const auto& sent) { client.describe(reply, sent); });
}

QueryReply QueryClient::status(const ReadOptions& options) {
  return impl_->ask(
      options, [&](auto& client, auto& reply, const auto& sent) { client.status(reply, sent); });
}

QueryReply QueryClient::savepoint(const std::string& directory, const ReadOptions& options) {
  return impl_->ask(
      options,
      [&](auto& client, auto& reply, const auto& sent) {
        client.savepoint(reply, directory, sent);
      },
      Caller::Kind::once);
}

QueryReply QueryClient::set_active(bool active, const ReadOptions& options) {
  return impl_->ask(options, [&](auto& client, auto& reply, const auto& sent) {
    active ? client.activate(reply, sent) : client.deactivate(reply, sent);
  });
}

QueryReply QueryClient::rescale(std::uint32_t workers, const ReadOptions& options) {
  return impl_->ask(options, [&](auto& client, auto& reply, const auto& sent) {
    client.rescale(reply, to_wire(workers), sent);
  });
}

}  // namespace tine::detail
