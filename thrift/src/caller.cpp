#include "caller.hpp"

#include <fmt/core.h>
#include <thrift/TApplicationException.h>

#include <algorithm>

#include "tine/detail/node_service.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/query_server.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::detail {
namespace {

using apache::thrift::TApplicationException;
using apache::thrift::transport::TTransportException;

/// The server's own word on a timeout says more than a silent socket does, so it is given time to
/// come.
constexpr Duration kReplyGrace = std::chrono::seconds(2);

/// A reply holds up to 8 MiB of rows, each with its length.
constexpr FrameLimits kLimits{.request = kMaxRequestBytes, .reply = std::uint32_t{16} << 20};

template <class Failure, class Type>
bool is(const apache::thrift::TException& error, Type type) {
  const auto* failure = dynamic_cast<const Failure*>(&error);
  return failure != nullptr && failure->getType() == type;
}

}  // namespace

Caller::Caller(Endpoint address, Tls tls, std::string token)
    : client_(std::move(address), std::move(tls), kLimits), token_(std::move(token)) {}

void Caller::call(const std::string& job, const ReadOptions& options, Kind kind, const Send& send) {
  wire::Options sent;
  sent.seen = static_cast<std::int64_t>(options.seen);
  sent.after = options.after;
  sent.timeout_ms = options.timeout.count();
  sent.token = token_;
  sent.job = job;
  const Deadline deadline = std::chrono::steady_clock::now() + kReplyGrace +
                            std::clamp(options.timeout, Duration(0), kMaxQueryTimeout) +
                            (kind == Kind::undoable ? kUndoPatience : Duration(0));
  const std::string address = to_string(client_.address());
  while (true) {
    // A connection that was kept may be closed at any moment, so it gets a second try.
    if (kind != Kind::repeatable) client_.close();
    bool kept = false;
    try {
      kept = !client_.open(deadline);
      return send(client_.call(), sent);
    } catch (const wire::Refused& refused) {
      throw Refusal(static_cast<Reason>(refused.reason), refused.message);
    } catch (const TlsMismatch& mismatch) {
      client_.close();
      throw Error(fmt::format("cannot talk to {}: {}", address, mismatch.what()));
    } catch (const apache::thrift::TException& error) {
      client_.close();
      if (is<TApplicationException>(error, TApplicationException::UNKNOWN_METHOD)) {
        throw Error(address + " is a job's own port, and this call needs a `tine node`");
      }
      if (kept && !is<TTransportException>(error, TTransportException::TIMED_OUT)) continue;
      throw Unreachable(
          fmt::format("no answer from {} ({}); check that the job or node is running, with that "
                      "address as --listen, and is not crowded by other clients",
                      address, error.what()));
    } catch (...) {
      client_.close();
      throw;
    }
  }
}

}  // namespace tine::detail
