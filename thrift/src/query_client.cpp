#include "tine/detail/query_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "Query.h"
#include "frame_client.hpp"
#include "tine/detail/query_server.hpp"

namespace tine::detail {
namespace {

using apache::thrift::transport::TTransportException;

/// The job's own word on a timeout says more than a silent socket does, so it is given time to
/// come.
constexpr Duration kReplyGrace = std::chrono::seconds(2);

/// A reply holds up to 8 MiB of rows, each with its length.
constexpr FrameLimits kLimits{.request = kMaxRequestBytes, .reply = std::uint32_t{16} << 20};

std::int32_t to_wire(std::uint32_t count) {
  return static_cast<std::int32_t>(
      std::min<std::uint32_t>(count, std::numeric_limits<std::int32_t>::max()));
}

}  // namespace

class QueryClient::Impl {
 public:
  Impl(Endpoint address, Tls tls) : client_(std::move(address), std::move(tls), kLimits) {}

  /// `send(client, reply, options)` makes the call.
  template <class Send>
  QueryReply ask(const ReadOptions& options, Send send) {
    wire::ReadOptions sent;
    sent.seen = static_cast<std::int64_t>(std::max(seen_, options.seen));
    sent.after = options.after;
    sent.timeout_ms = options.timeout.count();
    const Deadline deadline = std::chrono::steady_clock::now() + kReplyGrace +
                              std::clamp(options.timeout, Duration(0), kMaxQueryTimeout);
    while (true) {
      // A connection that was kept may be closed at any moment, so it gets a second try.
      bool kept = false;
      try {
        kept = !client_.open(deadline);
        wire::QueryClient job(client_.call());
        wire::Reply reply;
        send(job, reply, sent);
        seen_ = std::max(seen_, static_cast<TxId>(reply.txid));
        return {static_cast<TxId>(reply.txid), std::move(reply.rows), std::move(reply.next_page)};
      } catch (const wire::Refused& refused) {
        throw Error(refused.message);
      } catch (const TlsMismatch& mismatch) {
        client_.close();
        throw Error(
            fmt::format("cannot talk to {}: {}", to_string(client_.address()), mismatch.what()));
      } catch (const apache::thrift::TException& error) {
        client_.close();
        if (kept && !timed_out(error)) continue;
        throw Unreachable(fmt::format(
            "no answer from {} ({}); check that the job is running, with that address as --listen",
            to_string(client_.address()), error.what()));
      } catch (...) {
        client_.close();
        throw;
      }
    }
  }

 private:
  static bool timed_out(const apache::thrift::TException& error) {
    const auto* transport = dynamic_cast<const TTransportException*>(&error);
    return transport != nullptr && transport->getType() == TTransportException::TIMED_OUT;
  }

  FrameClient client_;
  TxId seen_ = 0;
};

QueryClient::QueryClient(Endpoint address, Tls tls)
    : impl_(std::make_unique<Impl>(std::move(address), std::move(tls))) {}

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

QueryReply QueryClient::rescale(std::uint32_t workers, const ReadOptions& options) {
  return impl_->ask(options, [&](auto& client, auto& reply, const auto& sent) {
    client.rescale(reply, to_wire(workers), sent);
  });
}

}  // namespace tine::detail
