#include <algorithm>

#include "operators.hpp"
#include "spout_task.hpp"

namespace tine::storm {
namespace {

using detail::Context;
using detail::Operator;
using detail::OperatorSetup;

/// One thread's tasks of one spout.
struct SpoutTasks final : detail::LastingTasks {
  static SpoutTasks& of(Context& context, std::size_t node) {
    return *kept<SpoutTasks>(context, node, [] { return std::make_shared<SpoutTasks>(); });
  }

  void pause() override {
    for (auto& [partition, task] : by_partition) task.pause();
  }

  std::map<std::uint32_t, SpoutTask> by_partition;
};

class SpoutSource final : public Source {
 public:
  explicit SpoutSource(std::vector<Partition> tasks) : tasks_(std::move(tasks)) {}

  std::vector<Partition> partitions() override { return tasks_; }
  Position start(const Partition& /*partition*/, const Start& /*start*/) override { return {}; }
  std::unique_ptr<PartitionReader> open(const Partition& /*partition*/,
                                        const Position& /*position*/,
                                        std::size_t /*thread*/) override {
    return nullptr;  // Only `JOB check` asks. Executors use PlanSource::open.
  }

 private:
  std::vector<Partition> tasks_;
};

/// Its records only number the tuples, which stay with the task.
class SpoutReader final : public PartitionReader {
 public:
  SpoutReader(Context& context, std::uint32_t partition, SpoutTask& task)
      : context_(context),
        task_(task),
        next_{partition, context.partition(partition).position.offset} {
    // Readers are made anew only after a failure.
    task.fail_uncommitted();
  }

  std::span<const RawRecord> read(std::size_t limit) override {
    task_.read(context_.txid, next_, limit);
    records_.resize(task_.chunk.size());
    for (RawRecord& record : records_) record.offset = next_.offset++;
    return records_;
  }

  Position position() override { return {next_.offset}; }
  std::int64_t lag() override { return 0; }
  bool caught_up() override { return task_.drained(); }

 private:
  Context& context_;
  SpoutTask& task_;
  Root next_;
  std::vector<RawRecord> records_;
};

class SpoutOperator final : public Operator {
 public:
  using Operator::Operator;

  void push(std::size_t /*port*/, detail::Chunk chunk) override {
    const auto& [records, partition] = chunk.items<detail::SourceChunk>().front().value;
    SpoutTask& task = SpoutTasks::of(context(), node_id()).by_partition.at(partition);
    for (const RawRecord& record : records) {
      const auto at = static_cast<std::size_t>(record.offset - task.chunk_offset);
      out_.add<Emission>(std::move(task.chunk[at]), &detail::kNoOrigin);
    }
    out_.flush();
  }

  void finish() override {
    for (auto& [partition, task] : SpoutTasks::of(context(), node_id()).by_partition)
      task.read_ahead();
  }

 private:
  detail::Output out_{*this, detail::item_type<Emission>()};
};

/// Failures are few, so every thread hears of each.
class FailureOperator final : public Operator {
 public:
  FailureOperator(const OperatorSetup& setup, const Graph& graph)
      : Operator(setup), graph_(graph) {}

  void push(std::size_t /*port*/, detail::Chunk chunk) override {
    for (const auto& item : chunk.items<Root>()) detail::encode_value(item.value, failed_);
  }

  void send() override {
    if (failed_.empty()) return;
    for (detail::Buffer& out : context().outgoing(node_id())) {
      out.end_at(detail::write_bytes(out.room(failed_.size()), failed_));
    }
    failed_.clear();
  }

  void finish() override {
    for (std::size_t from = 0; from < context().threads; ++from) {
      for (detail::ByteReader in(context().incoming(node_id(), from)); !in.done();) {
        fail(detail::read_value<Root>(in));
      }
    }
  }

 private:
  void fail(const Root& root) {
    for (const Component& spout : graph_.components) {
      if (spout.kind != Component::Kind::spout) continue;
      auto& tasks = SpoutTasks::of(context(), spout.node).by_partition;
      const auto found = tasks.find(root.partition);
      if (found != tasks.end()) found->second.fail(root.offset);
    }
  }

  const Graph& graph_;
  std::string failed_;
};

}  // namespace

std::unique_ptr<Source> SpoutPartitions::operator()(const SourceOptions& options) const {
  std::vector<Partition> all(tasks, {options.name});
  for (std::size_t at = 0; at < tasks; ++at) all[at].number = static_cast<std::int32_t>(at);
  return std::make_unique<SpoutSource>(std::move(all));
}

std::unique_ptr<PartitionReader> spout_reader(Context& context, std::uint32_t partition,
                                              const Graph& graph, const Component& spout) {
  const auto index = static_cast<std::size_t>(context.partition(partition).partition.number);
  auto& tasks = SpoutTasks::of(context, spout.node).by_partition;
  SpoutTask& task = tasks.try_emplace(partition, graph, spout, index, context).first->second;
  return std::make_unique<SpoutReader>(context, partition, task);
}

MadeOperator spout_operator(const OperatorSetup& setup) {
  return std::make_unique<SpoutOperator>(setup);
}

MadeOperator failure_operator(const OperatorSetup& setup, const Graph& graph) {
  return std::make_unique<FailureOperator>(setup, graph);
}

}  // namespace tine::storm
