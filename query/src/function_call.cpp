#include "tine/detail/function_call.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lone_context.hpp"
#include "tine/detail/pipeline.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/detail/reply_size.hpp"

namespace tine::detail {
namespace {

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
  LoneContext context(plan, held.get(), limits);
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
