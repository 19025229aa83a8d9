#include "cluster_queries.hpp"

#include <fmt/core.h>

#include <thread>

#include "membership.hpp"
#include "peer_message.hpp"
#include "tine/detail/client_watch.hpp"
#include "tine/detail/cluster_view.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Duration kMaxPause = 200ms;

struct ClusterSummary {
  std::uint32_t workers = 0;
  std::uint32_t threads = 0;
  std::uint32_t layout = 0;
  Epoch epoch = 0;
  std::string coordinator;
  std::vector<std::string> slots;
  std::vector<std::string> standbys;
  std::map<std::string, std::string> connect;
  /// The members of other builds.
  std::vector<std::string> others;
};
BOOST_DESCRIBE_STRUCT(ClusterSummary, (),
                      (workers, threads, layout, epoch, coordinator, slots, standbys, connect,
                       others))

std::string summary_of(const ClusterRecord& record, const Membership& membership) {
  ClusterSummary summary{record.layout.workers(), record.layout.threads, record.layout.number,
                         record.entry.epoch, record.coordinator.address};
  for (const Seat& seat : record.seats) summary.slots.push_back(seat.address);
  for (const Candidate& member : membership.all_candidates()) {
    if (record.slot_of(member.id)) continue;
    (member.build == record.builds.current ? summary.standbys : summary.others)
        .push_back(member.address);
  }
  summary.connect = membership.query_addresses(record.builds.current);
  std::string json;
  dump_json(summary, json);
  return json;
}

}  // namespace

std::shared_ptr<Membership> ClusterQueries::joined() const {
  std::shared_ptr<Membership> membership = node_.membership();
  if (!membership) throw Retry("this process has not joined the cluster");
  return membership;
}

QueryReply ClusterQueries::persist(
    std::string_view what, Duration timeout,
    const std::function<QueryReply(Membership&, Duration)>& attempt) {
  return retry(what, timeout, [&](Duration left) { return attempt(*joined(), left); });
}

QueryReply ClusterQueries::retry(std::string_view what, Duration timeout,
                                 const std::function<QueryReply(Duration)>& attempt) {
  const auto deadline = Clock::now() + timeout;
  for (Duration pause = 1ms;; pause = std::min(2 * pause, kMaxPause)) {
    try {
      return attempt(std::max(1ms, std::chrono::ceil<Duration>(deadline - Clock::now())));
    } catch (const Retry& trouble) {
      if (cancelled_) throw Refusal(Reason::stopping, "the process is stopping");
      if (Clock::now() + pause >= deadline) {
        throw Refusal(Reason::timed_out, fmt::format("the {} timed out after {} ms: {}", what,
                                                     timeout.count(), trouble.what()));
      }
    }
    std::this_thread::sleep_for(pause);
    if (pause == kMaxPause) check_client_waits();
  }
}

std::optional<QueryReply> ClusterQueries::forward(const ClusterRecord& head, const Query& query,
                                                  ReadOptions options, Duration left) {
  if (head.builds.current == joined()->self().build) return std::nullopt;
  options.timeout = left;
  const std::map<std::string, std::string> all = joined()->query_addresses(head.builds.current);
  if (all.empty() || !node_.cluster.forward)
    throw Retry("the job is with another build, none of whose processes takes queries");
  const auto chosen =
      std::next(all.begin(), static_cast<std::ptrdiff_t>(forwarded_to_ % all.size()));
  try {
    return node_.cluster.forward(chosen->second,
                                 [&](QueryService& other) { return query(other, options); });
  } catch (const Retry&) {
    ++forwarded_to_;
    throw;
  }
}

std::optional<QueryReply> ClusterQueries::forward(const Query& query, const ReadOptions& options) {
  std::optional<QueryReply> reply;
  if (node_.is_in_force || !node_.membership()) return reply;
  retry("request", options.timeout, [&](Duration left) {
    const ClusterRecord head = joined()->read_head();
    // A job that has stopped has nobody to ask.
    if (!joined()->query_addresses(head.builds.current).empty())
      reply = forward(head, query, options, left);
    return QueryReply();
  });
  return reply;
}

Committed ClusterQueries::await(const ReadOptions& options, Clock::time_point deadline,
                                Purpose purpose) {
  // What it waits for may commit after the job has passed to another build.
  while (Clock::now() + kMaxPause < deadline) {
    try {
      return waiting_.await(options, Clock::now() + kMaxPause, purpose);
    } catch (const Refusal& refusal) {
      if (reason_of(refusal) != Reason::timed_out) throw;
      if (!node_.is_in_force) throw Retry("the job has switched to another build");
      check_client_waits();
    }
  }
  return waiting_.await(options, deadline, purpose);
}

QueryReply ClusterQueries::answer(const ReadOptions& options, const Query& query, Purpose purpose,
                                  const OwnQuery& own) {
  ReadOptions now = options;
  bool retried = false;
  return retry("query", options.timeout, [&](Duration left) {
    const auto deadline = Clock::now() + left;
    if (!retried || !node_.is_in_force) {
      // This process may have been cut off, or paused, while the others went on.
      const ClusterRecord head = joined()->read_head();
      if (std::optional<QueryReply> reply = forward(head, query, options, left)) return *reply;
      const TxId decided = head.entry.txid;
      if (const auto view = node_.latest.get().view; !view || view->txid() < decided) {
        const auto is_current = [&](const Committed& latest) {
          return latest.view && latest.view->txid() >= decided;
        };
        if (!node_.latest.wait(is_current, Clock::now() + std::min(left, kMaxPause))) {
          check_client_waits();
          throw Retry("the cluster has not formed, or its coordinator cannot reach this process");
        }
      }
    }
    const Committed committed = await(options, deadline, purpose);
    now.after.clear();
    const auto view =
        std::make_shared<ClusterView>(static_cast<const ClusterView&>(*committed.view), cancelled_);
    if (std::exchange(retried, true) || purpose == Purpose::savepoint) view->hold(left);
    LatestCommit only;
    only.set({view, committed.progress});
    Queries queries(only, node_.plan);
    now.timeout = std::chrono::ceil<Duration>(deadline - Clock::now());
    try {
      return own ? own(queries, now) : query(queries, now);
    } catch (const Error&) {
      if (view->trouble().empty()) throw;
      throw Retry(view->trouble());
    }
  });
}

QueryReply ClusterQueries::get(const std::string& state, const std::vector<std::string>& keys,
                               const ReadOptions& options) {
  return answer(options, [&](QueryService& one, const ReadOptions& now) {
    return one.get(state, keys, now);
  });
}

QueryReply ClusterQueries::scan(const std::string& state, const ScanRange& range,
                                const ReadOptions& options) {
  return answer(options, [&](QueryService& one, const ReadOptions& now) {
    return one.scan(state, range, now);
  });
}

QueryReply ClusterQueries::top(const std::string& state, std::uint32_t count,
                               const std::string& field, const ReadOptions& options) {
  return answer(options, [&](QueryService& one, const ReadOptions& now) {
    return one.top(state, count, field, now);
  });
}

QueryReply ClusterQueries::call(const std::string& function, const std::string& arguments,
                                std::uint32_t row_limit, const ReadOptions& options) {
  return answer(options, [&](QueryService& one, const ReadOptions& now) {
    return one.call(function, arguments, row_limit, now);
  });
}

QueryReply ClusterQueries::sql(const std::string& select, const ReadOptions& options) {
  return answer(options,
                [&](QueryService& one, const ReadOptions& now) { return one.sql(select, now); });
}

QueryReply ClusterQueries::describe(const ReadOptions& options) {
  const auto own = [&](Queries& one, const ReadOptions& now) {
    QueryReply reply = one.describe(now);
    const std::shared_ptr<Membership> membership = joined();
    std::string& job = reply.rows.front();
    job.insert(job.size() - 1, R"(,"cluster":)" + summary_of(membership->read_head(), *membership));
    return reply;
  };
  return answer(options, &QueryService::describe, Purpose::description, own);
}

QueryReply ClusterQueries::status(const ReadOptions& options) {
  if (std::optional<QueryReply> reply = forward(&QueryService::status, options)) return *reply;
  if (!options.after.empty()) describe(options);
  return cluster_status(node_);
}

QueryReply ClusterQueries::rescale(std::uint32_t workers, const ReadOptions& options) {
  const auto query = [&](QueryService& one, auto& now) { return one.rescale(workers, now); };
  if (std::optional<QueryReply> reply = forward(query, options)) return *reply;
  std::optional<std::uint32_t> first_layout;
  return persist(
      "rescale", options.timeout, [&](Membership& membership, Duration /*left*/) -> QueryReply {
        if (const std::uint32_t shards = membership.catalog().shards;
            workers == 0 || workers > shards) {
          throw Error(fmt::format("--workers must be from 1 to the job's {} shards", shards));
        }
        const ClusterRecord record = membership.read_head();
        const std::vector<Candidate> members = membership.candidates();
        std::uint32_t threads = ~std::uint32_t{0};
        for (const Candidate& member : members) {
          if (record.slot_of(member.id)) threads = std::min(threads, member.threads);
        }
        const Layout& layout = record.layout;
        if (record.builds.current != membership.self().build)
          throw Error("the job has switched to another build; ask again");
        const auto ask_leader = [&](std::uint32_t wanted) {
          node_.cluster.network->connect(members.front().address, membership.catalog().uuid)
              ->deliver(peer_message_bytes(
                  {membership.self().id, ToLeader(RescaleWanted{layout.number, wanted})}));
        };
        if (layout.workers() == workers &&
            (threads == layout.threads || first_layout.value_or(layout.number) < layout.number)) {
          if (layout.next && !first_layout) {
            ask_leader(0);
            throw Retry("another rescale is being called off");
          }
          return {record.entry.txid, {summary_of(record, membership)}};
        }
        if (members.size() < std::max(workers, layout.workers())) {
          const std::string cause = fmt::format(
              "going from {} workers to {} needs {} processes, and the job has {}; start more",
              layout.workers(), workers, std::max(workers, layout.workers()), members.size());
          if (first_layout) throw Retry(cause);
          throw Error(cause);
        }
        if (!first_layout) {
          membership.log().check(layout.workers());
          membership.log().provide(workers);
        }
        first_layout = first_layout.value_or(layout.number);
        ask_leader(workers);
        throw Retry("the new owners are still copying their slots, and the rescale goes on");
      });
}

}  // namespace tine::detail
