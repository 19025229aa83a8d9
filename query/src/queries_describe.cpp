#include "tine/detail/json_write.hpp"
#include "tine/detail/queries.hpp"

namespace tine::detail {
namespace {

struct StateSummary {
  std::string name;
  std::string kind;
  std::string definition;
  std::string key;
  std::string value;
};
BOOST_DESCRIBE_STRUCT(StateSummary, (), (name, kind, definition, key, value))

struct OffsetSummary {
  std::string source;
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t next_offset = 0;
  std::optional<Time> watermark;
};
BOOST_DESCRIBE_STRUCT(OffsetSummary, (), (source, topic, partition, next_offset, watermark))

struct JobSummary {
  std::string job;
  std::string uuid;
  TxId txid = 0;
  std::uint32_t shards = 0;
  std::vector<StateSummary> states;
  std::vector<std::string> functions;
  std::vector<std::string> sinks;
  std::vector<OffsetSummary> offsets;
  std::map<std::string, std::uint64_t> counters;
  std::vector<LateDrop> late_drops;
  std::vector<std::string> interventions;
};
BOOST_DESCRIBE_STRUCT(JobSummary, (),
                      (job, uuid, txid, shards, states, functions, sinks, offsets, counters,
                       late_drops, interventions))

}  // namespace

QueryReply Queries::describe(const ReadOptions& options) {
  const auto [view, progress] =
      await(options, std::chrono::steady_clock::now() + options.timeout, Purpose::description);
  const Catalog& catalog = view->catalog();
  JobSummary summary{.job = catalog.job,
                     .uuid = catalog.uuid,
                     .txid = view->txid(),
                     .shards = catalog.shards,
                     .sinks = catalog.sinks,
                     .counters = progress->counters,
                     .late_drops = late_drops_of(*progress),
                     .interventions = progress->interventions.to_vector()};
  for (const StateSpec& state : catalog.states) {
    if (state.internal) continue;
    summary.states.push_back(
        {state.name, state.kind, state.definition, to_string(state.key), to_string(state.value)});
  }
  if (plan_) {
    for (const PlanFunction& function : plan_->functions) {
      summary.functions.push_back(function.name);
    }
  }
  for (const PartitionProgress& known : progress->partitions) {
    if (known.retired) continue;
    summary.offsets.push_back(
        {known.source, known.partition.topic, known.partition.number, known.position.offset});
    if (known.watermark != Time::min()) summary.offsets.back().watermark = known.watermark;
  }
  QueryReply reply{view->txid()};
  dump_json(summary, reply.rows.emplace_back());
  return reply;
}

}  // namespace tine::detail
