#pragma once

#include "cluster_status.hpp"
#include "node.hpp"
#include "tine/detail/queries.hpp"

namespace tine::detail {

/// Answers for the whole job, from one txid no older than the ledger's when the query came.
class ClusterQueries final : public QueryService {
 public:
  explicit ClusterQueries(Node& node) : node_(node), waiting_(node.latest, node.plan) {}

  QueryReply get(const std::string& state, const std::vector<std::string>& keys,
                 const ReadOptions& options) override;
  QueryReply scan(const std::string& state, const ScanRange& range,
                  const ReadOptions& options) override;
  QueryReply top(const std::string& state, std::uint32_t count, const std::string& field,
                 const ReadOptions& options) override;
  QueryReply call(const std::string& function, const std::string& arguments,
                  std::uint32_t row_limit, const ReadOptions& options) override;
  QueryReply sql(const std::string& select, const ReadOptions& options) override;
  /// With the layout, the coordinator, and who has each slot.
  QueryReply describe(const ReadOptions& options) override;
  QueryReply status(const ReadOptions& options) override;
  /// This process writes it, from what it reads of every worker.
  QueryReply savepoint(const std::string& directory, const ReadOptions& options) override;
  QueryReply save(const SavepointTarget& target, const ReadOptions& options);
  QueryReply set_active(bool active, const ReadOptions& options) override;
  QueryReply rescale(std::uint32_t workers, const ReadOptions& options) override;

  void cancel() {
    cancelled_ = true;
    waiting_.cancel();
  }

 private:
  /// A description needs no rows, and a savepoint takes so long that it must hold its txid.
  using Purpose = Queries::Purpose;
  using Query = std::function<QueryReply(QueryService&, const ReadOptions&)>;
  using OwnQuery = std::function<QueryReply(Queries&, const ReadOptions&)>;

  /// Tries `attempt`, giving it the time that is left, for as long as it throws Retry.
  QueryReply retry(std::string_view what, Duration timeout,
                   const std::function<QueryReply(Duration)>& attempt);
  /// Not to be kept through a wait, for it keeps the session, and with it a seat, alive.
  std::shared_ptr<Membership> joined() const;
  /// Like `retry`, for an attempt that does not wait.
  QueryReply persist(std::string_view what, Duration timeout,
                     const std::function<QueryReply(Membership&, Duration)>& attempt);
  /// Has a member of the build in force answer `query`, or gives nothing if this is one.
  std::optional<QueryReply> forward(const ClusterRecord& head, const Query& query,
                                    ReadOptions options, Duration left);
  /// The same, for as long as another build is in force.
  std::optional<QueryReply> forward(const Query& query, const ReadOptions& options);
  Committed await(const ReadOptions& options, std::chrono::steady_clock::time_point deadline,
                  Purpose purpose);
  /// This process answers `own` if its build is in force.
  QueryReply answer(const ReadOptions& options, const Query& query, Purpose purpose = Purpose::rows,
                    const OwnQuery& own = nullptr);

  Node& node_;
  Queries waiting_;
  std::atomic<bool> cancelled_ = false;
  /// Chooses among the other build's members, and moves on when one fails.
  std::atomic<std::size_t> forwarded_to_ = 0;
};

}  // namespace tine::detail
