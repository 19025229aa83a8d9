#include "tine/detail/query_client.hpp"

#include <fmt/core.h>
#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/transport/TBufferTransports.h>
#include <thrift/transport/TSocket.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "Query.h"
#include "quiet.hpp"
#include "tine/detail/query_server.hpp"

namespace tine::detail {
namespace {

using apache::thrift::protocol::TBinaryProtocol;
using apache::thrift::transport::TFramedTransport;
using apache::thrift::transport::TSocket;
using apache::thrift::transport::TTransportException;

/// The job's own word on a timeout says more than a silent socket does, so it is given time to
/// come.
constexpr Duration kReplyGrace = std::chrono::seconds(2);

std::int32_t to_wire(std::uint32_t count) {
  return static_cast<std::int32_t>(
      std::min<std::uint32_t>(count, std::numeric_limits<std::int32_t>::max()));
}

/// Refuses a request that is too large here, where the reason can be given.
class RequestTransport final : public TFramedTransport {
 public:
  using TFramedTransport::TFramedTransport;

  void flush() override {
    if (wBase_ - wBuf_.get() > kMaxRequestBytes) {
      throw Error(fmt::format("the request passes the limit of {} MiB; send less at a time",
                              kMaxRequestBytes >> 20));
    }
    TFramedTransport::flush();
  }
};

}  // namespace

class QueryClient::Impl {
 public:
  explicit Impl(Endpoint address) : address_(std::move(address)) { quieten_thrift(); }

  /// `send(client, reply, options)` makes the call.
  template <class Send>
  QueryReply ask(const ReadOptions& options, Send send) {
    wire::ReadOptions sent;
    sent.seen = static_cast<std::int64_t>(std::max(seen_, options.seen));
    sent.after = options.after;
    sent.timeout_ms = options.timeout.count();
    // A connection that was kept may have been closed since, so it gets a second try.
    for (bool kept = client_.has_value();; kept = false) {
      try {
        connect(options.timeout);
        wire::Reply reply;
        send(*client_, reply, sent);
        seen_ = std::max(seen_, static_cast<TxId>(reply.txid));
        return {static_cast<TxId>(reply.txid), std::move(reply.rows), std::move(reply.next_page)};
      } catch (const wire::Refused& refused) {
        throw Error(refused.message);
      } catch (const apache::thrift::TException& error) {
        disconnect();
        if (kept && !timed_out(error)) continue;
        throw Unreachable(fmt::format(
            "no answer from {} ({}); check that the job is running, with that address as --listen",
            to_string(address_), error.what()));
      } catch (...) {
        disconnect();
        throw;
      }
    }
  }

 private:
  static bool timed_out(const apache::thrift::TException& error) {
    const auto* transport = dynamic_cast<const TTransportException*>(&error);
    return transport != nullptr && transport->getType() == TTransportException::TIMED_OUT;
  }

  void connect(Duration timeout) {
    const auto patience = static_cast<int>(
        (std::clamp(timeout, Duration(0), kMaxQueryTimeout) + kReplyGrace).count());
    if (!client_) {
      socket_ = std::make_shared<TSocket>(address_.host, address_.port);
      socket_->setConnTimeout(patience);
      socket_->open();
      client_.emplace(
          std::make_shared<TBinaryProtocol>(std::make_shared<RequestTransport>(socket_)));
    }
    if (patience == patience_) return;
    socket_->setSendTimeout(patience);
    socket_->setRecvTimeout(patience);
    patience_ = patience;
  }

  void disconnect() {
    client_.reset();
    socket_.reset();
    patience_ = 0;
  }

  Endpoint address_;
  TxId seen_ = 0;
  std::shared_ptr<TSocket> socket_;
  std::optional<wire::QueryClient> client_;
  /// The socket's timeouts, in milliseconds.
  int patience_ = 0;
};

QueryClient::QueryClient(Endpoint address) : impl_(std::make_unique<Impl>(std::move(address))) {}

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

QueryReply QueryClient::describe(const ReadOptions& options) {
  return impl_->ask(
      options, [&](auto& client, auto& reply, const auto& sent) { client.describe(reply, sent); });
}

}  // namespace tine::detail
