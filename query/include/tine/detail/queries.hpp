#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "tine/detail/latest_commit.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/query.hpp"
#include "tine/detail/reply_size.hpp"

namespace tine::detail {

/// The most keys in a `get`, rows in a page or a `top`, and records to wait for.
inline constexpr std::uint32_t kMaxQueryRows = 10'000;
/// The highest `row_limit` of a call.
inline constexpr std::uint32_t kMaxCallRows = 1'000'000;

/// Answers each query from one commit.
class Queries : public QueryService {
 public:
  /// With no plan there are no functions, and values are shown as they are stored.
  explicit Queries(const LatestCommit& latest, std::shared_ptr<const Plan> plan = nullptr)
      : latest_(latest), plan_(std::move(plan)) {}

  /// A state with no key is read with no keys, and gives one row.
  QueryReply get(const std::string& state, const std::vector<std::string>& keys,
                 const ReadOptions& options) override;
  QueryReply scan(const std::string& state, const ScanRange& range,
                  const ReadOptions& options) override;
  /// Equal values come in key order.
  QueryReply top(const std::string& state, std::uint32_t count, const std::string& field,
                 const ReadOptions& options) override;
  QueryReply call(const std::string& function, const std::string& arguments,
                  std::uint32_t row_limit, const ReadOptions& options) override;
  QueryReply sql(const std::string& select, const ReadOptions& options) override;
  QueryReply describe(const ReadOptions& options) override;

  /// Visits every row as `scan` gives it, with no limit of size or time.
  void dump(const std::string& state, const std::function<void(std::string_view)>& visit) const;

  /// Fails the queries that are waiting or scanning, now and from now on.
  void cancel() { cancelled_ = true; }

  using Deadline = std::chrono::steady_clock::time_point;
  /// Rows are read as of a commit that has all the effects of its input. The others take such a one
  /// too if they can, except that a savepoint has the very latest.
  enum class Purpose { rows, description, savepoint };
  /// A commit that is as new as `options` ask and, unless it is for a description, not in the
  /// middle of a migration.
  Committed await(const ReadOptions& options, Deadline deadline,
                  Purpose purpose = Purpose::rows) const;

 private:
  void check_time(Deadline deadline) const;

  const LatestCommit& latest_;
  std::shared_ptr<const Plan> plan_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace tine::detail
