#include "../job_control.hpp"
#include "cluster_queries.hpp"
#include "membership.hpp"
#include "tine/detail/cluster_view.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {

QueryReply ClusterQueries::savepoint(const std::string& directory, const ReadOptions& options) {
  const auto query = [&](QueryService& one, auto& now) { return one.savepoint(directory, now); };
  if (std::optional<QueryReply> reply = forward(query, options)) return *reply;
  return save({node_.options.locate(directory).until([this] { return cancelled_.load(); })},
              options);
}

QueryReply ClusterQueries::save(const SavepointTarget& target, const ReadOptions& options) {
  const Patience patience("it", options.timeout, cancelled_);
  const auto take = [&](Queries& one, const ReadOptions& now) {
    const Committed committed = one.await(now, patience.deadline(), Purpose::savepoint);
    const auto& view = static_cast<const ClusterView&>(*committed.view);
    const auto undelivered = [&](WorkerId slot) {
      return decoded<std::vector<SavedOutput>>(view.undelivered(slot));
    };
    return take_savepoint(target, committed, view.workers(), undelivered, patience);
  };
  const auto refuse = [](QueryService& /*other*/, const ReadOptions& /*now*/) -> QueryReply {
    throw Error("the job has switched to another build; ask again");
  };
  return answer(options, refuse, Purpose::savepoint, take);
}

QueryReply ClusterQueries::set_active(bool active, const ReadOptions& options) {
  if (active != (node_.inactive() == 0)) log_activity(active);
  const std::uint64_t request = node_.set_active(active);
  const auto query = [&](QueryService& one, auto& now) { return one.set_active(active, now); };
  if (std::optional<QueryReply> reply = forward(query, options)) return *reply;
  std::optional<MemberId> enrolled;
  return persist(active ? "activation" : "deactivation", options.timeout,
                 [&](Membership& membership, Duration /*left*/) {
                   const MemberId self = membership.self().id;
                   if (enrolled != self) enrolled = membership.enrol();
                   if (node_.inactive() != request) throw Error("another request has undone it");
                   const ClusterRecord record = membership.read_head();
                   const auto paused = record.paused_for.find(self);
                   // Nothing commits while a slot is empty.
                   if (active || (paused != record.paused_for.end() && paused->second == request) ||
                       record.builds.current != membership.self().build ||
                       membership.candidates().size() < record.layout.workers()) {
                     return activity_reply(active, record.entry.txid);
                   }
                   throw Retry("batches are still in flight; it takes effect when they end");
                 });
}

}  // namespace tine::detail
