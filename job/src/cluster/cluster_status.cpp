#include "cluster_status.hpp"

#include <future>

#include "../process_reports.hpp"
#include "membership.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {
namespace {

ProcessReport missing(std::string_view why) { return {.worker = {.problem = shown(why)}}; }

ProcessReport report_of(const Node& node, const Membership& membership, const Seat& seat) {
  if (seat.member == membership.self().id) return own_report(node.options.meters.get());
  try {
    const auto peer = node.cluster.network->connect(seat.address, membership.catalog().uuid);
    return decoded<ProcessReport>(peer->read(std::string(kReportRequest)));
  } catch (const std::exception& trouble) {
    return missing(trouble.what());
  }
}

QueryReply whole_status(const Node& node, const Membership& membership) {
  const ClusterRecord record = membership.read_ledger();
  const std::vector<Candidate> members = membership.candidates();
  std::vector<Seat> seats = record.seats;
  for (const Candidate& member : members) {
    if (!record.slot_of(member.id)) seats.push_back({member.id, member.address});
  }
  std::vector<std::future<ProcessReport>> asked;
  for (const Seat& seat : seats) {
    asked.push_back(std::async(std::launch::async, [&] {
      return std::ranges::count(members, seat.member, &Candidate::id) > 0
                 ? report_of(node, membership, seat)
                 : missing("it has left the cluster");
    }));
  }

  std::vector<ProcessReport> reports;
  std::optional<std::string> problem;
  for (const Seat& seat : seats) {
    WorkerStatus& worker = reports.emplace_back(asked[reports.size()].get()).worker;
    worker.address = seat.address;
    worker.slot = record.slot_of(seat.member);
    worker.name = worker.slot ? std::to_string(*worker.slot) : seat.address;
    worker.coordinator = seat.member == record.coordinator.member;
    if (worker.slot && worker.problem) problem = "worker " + worker.name + ": " + *worker.problem;
  }
  if (const std::size_t slots = record.layout.workers(); members.size() < slots) {
    problem = "only " + std::to_string(members.size()) + " of the " + std::to_string(slots) +
              " processes that the job needs are running";
  }
  return status_reply(*node.plan, record.entry.txid, record.entry.progress, std::move(reports),
                      problem);
}

}  // namespace

std::string encoded_report(const Node& node) {
  return encoded(own_report(node.options.meters.get()));
}

QueryReply cluster_status(const Node& node) {
  try {
    const std::shared_ptr<Membership> membership = node.membership();
    if (!membership) throw Retry("it is not in the cluster now");
    return whole_status(node, *membership);
  } catch (const Retry& trouble) {
    ProcessReport own = own_report(node.options.meters.get());
    own.worker.name = own.worker.address = node.cluster.network->address();
    const Committed latest = node.latest.get();
    return status_reply(*node.plan, latest.view ? latest.view->txid() : 0,
                        latest.progress ? *latest.progress : Progress{}, {std::move(own)},
                        shown(std::string("this shows only one process: ") + trouble.what()));
  }
}

}  // namespace tine::detail
