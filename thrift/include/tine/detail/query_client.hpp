#pragma once

#include <memory>

#include "tine/detail/endpoint.hpp"
#include "tine/detail/query.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/detail/tls.hpp"
#include "tine/error.hpp"

namespace tine::detail {

/// No answer came. The same query may work later.
class Unreachable : public Error {
 public:
  using Error::Error;
};

/// Whether a call failed because the process has gone or is going, so that another may answer it.
inline bool has_left(const Error& error) {
  return dynamic_cast<const Unreachable*>(&error) != nullptr ||
         reason_of(error) == Reason::stopping;
}

/// Queries a running job, from one thread at a time. It connects when it needs to, and sends the
/// highest txid that it has seen, so its replies never go back, even across restarts of the job.
class QueryClient final : public QueryService {
 public:
  /// With a `job`, the address is that of a node.
  explicit QueryClient(Endpoint address, Tls tls = nullptr, std::string token = {},
                       std::string job = {});
  ~QueryClient() override;

  QueryReply get(const std::string& state, const std::vector<std::string>& keys,
                 const ReadOptions& options) override;
  QueryReply scan(const std::string& state, const ScanRange& range,
                  const ReadOptions& options) override;
  QueryReply top(const std::string& state, std::uint32_t count, const std::string& field,
                 const ReadOptions& options) override;
  QueryReply call(const std::string& function, const std::string& arguments,
                  std::uint32_t row_limit, const ReadOptions& options) override;
  QueryReply sql(const std::string& select, const ReadOptions& options) override;
  QueryReply describe(const ReadOptions& options) override;
  QueryReply status(const ReadOptions& options) override;
  QueryReply savepoint(const std::string& directory, const ReadOptions& options) override;
  QueryReply set_active(bool active, const ReadOptions& options) override;
  QueryReply rescale(std::uint32_t workers, const ReadOptions& options) override;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
