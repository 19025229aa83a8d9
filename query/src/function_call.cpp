#include "tine/detail/function_call.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tine/detail/exceptions.hpp"
#include "tine/detail/pipeline.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/detail/reply_size.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxShuffledBytes = std::size_t{128} << 20;

/// The end of a function.
class Reply final : public Operator {
 public:
  Reply(const OperatorSetup& setup, const PlanFunction& function)
      : Operator(setup), function_(function) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    for (std::size_t at = 0; at < chunk.size; ++at) {
      function_.write_json(chunk.part(at, at + 1).data, rows.emplace_back());
      size_.add(rows.back());
    }
  }

  /// JSON texts.
  std::vector<std::string> rows;

 private:
  const PlanFunction& function_;
  ReplySize size_;
};

/// One thread that owns every shard, and whose shuffles come back to itself.
class CallContext final : public Context {
 public:
  CallContext(const Plan& plan, const View& view, const CallLimits& limits)
      : plan_(plan),
        view_(view),
        deadline_(limits.deadline),
        caches_(plan.states.size()),
        shuffled_(plan.nodes.size()) {
    shards = view.catalog().shards;
    txid = view.txid();
    now = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
    has_input = true;
    row_limit = limits.rows;
    interrupted = true;
  }

  const std::string& failure() const { return failure_; }
  Reason reason() const { return reason_; }

  void poll() override {
    std::size_t held = held_bytes;
    for (const Buffer& buffer : shuffled_) held += buffer.view().size();
    if (held > kMaxShuffledBytes) {
      failure_ = fmt::format("its rows passed the limit of {} MiB in {}", kMaxShuffledBytes >> 20,
                             plan_.nodes[running].name);
    } else if (std::chrono::steady_clock::now() >= deadline_) {
      failure_ = fmt::format("its deadline passed in {}", plan_.nodes[running].name);
      reason_ = Reason::timed_out;
    } else {
      return;
    }
    throw Abandoned();
  }

  void threw(std::size_t node, const Meta& /*origin*/) override {
    if (failure_.empty()) failure_ = fmt::format("{}: {}", plan_.nodes[node].name, current_cause());
    throw Abandoned();
  }

  RowCache& rows(std::size_t state) override {
    if (!caches_[state]) {
      const StateId id = view_.catalog().state(plan_.states[state].spec.name);
      caches_[state] = std::make_unique<RowCache>(id, plan_.states[state].ordered, 0, shards);
      caches_[state]->begin(txid + 1, view_);
    }
    return *caches_[state];
  }

  std::span<Buffer> outgoing(std::size_t node) override { return {&shuffled_[node], 1}; }
  std::string_view incoming(std::size_t node, std::size_t /*from*/) override {
    return shuffled_[node].view();
  }

 private:
  const Plan& plan_;
  const View& view_;
  std::chrono::steady_clock::time_point deadline_;
  std::vector<std::unique_ptr<RowCache>> caches_;
  std::vector<Buffer> shuffled_;
  std::string failure_;
  Reason reason_ = Reason::other;
};

}  // namespace

std::vector<std::string> call_function(const Plan& plan, const std::string& function,
                                       const std::string& arguments,
                                       std::shared_ptr<const View> view, const CallLimits& limits) {
  const auto found = std::ranges::find(plan.functions, function, &PlanFunction::name);
  if (found == plan.functions.end()) {
    throw Refusal(Reason::not_found,
                  fmt::format("job \"{}\" has no DRPC function \"{}\"; its functions are: {}",
                              plan.job, function, names_of(plan.functions)));
  }
  const auto index = static_cast<std::size_t>(found - plan.functions.begin());
  const std::shared_ptr<const View> held = std::move(view);
  CallContext context(plan, *held, limits);
  try {
    Pipeline pipeline(plan, index, context);
    Reply reply({context, plan, found->result.node}, *found);
    pipeline.at(found->result.node).connect(found->result.output, reply, 0);
    pipeline.push(found->request, arguments);
    for (std::size_t stage = 0; stage < Pipeline::stages(plan, index); ++stage) {
      pipeline.end_stage(stage);
    }
    context.poll();
    return std::move(reply.rows);
  } catch (const Abandoned&) {
    throw Refusal(context.reason(),
                  fmt::format("the DRPC function \"{}\" failed: {}", function, context.failure()));
  }
}

}  // namespace tine::detail
