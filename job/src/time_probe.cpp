#include "time_probe.hpp"

#include <set>

#include "tine/detail/pipeline.hpp"

namespace tine::detail {
namespace {

std::set<std::size_t> with_ancestors(const Plan& plan, std::size_t node) {
  std::set<std::size_t> found{node};
  for (std::size_t id = node + 1; id-- > 0;) {
    if (!found.contains(id)) continue;
    for (const Outlet& input : plan.nodes[id].inputs) found.insert(input.node);
  }
  return found;
}

/// A record that fails has no time here. Its failure counts when a batch reads it.
class ProbeContext final : public Context {
 public:
  ProbeContext(const Plan& plan, const PlanSource& source) : source_(source) {
    const std::set<std::size_t> nodes = with_ancestors(plan, source.event_time->node);
    pipeline_.emplace(plan, *this, [&](std::size_t id) { return nodes.contains(id); });
  }

  void probe(std::span<const RawRecord> records, std::span<Time> times) {
    std::ranges::fill(times, Time::min());
    on_event_time = [times](std::int64_t offset, Time time) {
      Time& least = times[static_cast<std::size_t>(offset)];
      least = least == Time::min() ? time : std::min(least, time);
    };
    for (std::size_t at = 0; at < records.size(); at += kChunkItems) {
      const SourceChunk chunk{records.subspan(at, std::min(kChunkItems, records.size() - at))};
      pipeline_->push(source_.node, chunk);
    }
    pipeline_->end_stage(0);
  }

  void poll() override {}
  void threw(std::size_t /*node*/, const Meta& /*origin*/) override {}
  void reject(std::size_t, std::uint32_t, const RawRecord&) override {}
  const PartitionProgress& partition(std::uint32_t /*id*/) override { return partition_; }

 private:
  const PlanSource& source_;
  PartitionProgress partition_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace

TimeProbe make_time_probe(const Plan& plan, const PlanSource& source) {
  return std::bind_front(&ProbeContext::probe, std::make_shared<ProbeContext>(plan, source));
}

}  // namespace tine::detail
