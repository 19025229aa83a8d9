#pragma once

#include "tine/detail/context.hpp"
#include "tine/detail/function_call.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::detail {

/// One thread that owns every shard for one batch, and whose shuffles come back to itself.
class LoneContext final : public Context {
 public:
  /// The plan's states are read from `view`. Without one they start empty.
  LoneContext(const Plan& plan, const View* view, const CallLimits& limits);

  // Once it has thrown Abandoned.
  const std::string& failure() const { return failure_; }
  Reason reason() const { return reason_; }

  void poll() override;
  void threw(std::size_t node, const Meta& origin) override;
  RowCache& rows(std::size_t state) override;
  std::span<Buffer> outgoing(std::size_t node) override { return {&shuffled_[node], 1}; }
  std::string_view incoming(std::size_t node, std::size_t /*from*/) override {
    return shuffled_[node].view();
  }
  std::size_t batch_bytes() const override { return 0; }

 private:
  const Plan& plan_;
  const View* view_;
  std::chrono::steady_clock::time_point deadline_;
  std::vector<std::unique_ptr<RowCache>> caches_;
  std::vector<Buffer> shuffled_;
  std::string failure_;
  Reason reason_ = Reason::other;
};

/// Runs one batch of a plan that has no sources or sinks, on states that start empty. Throws
/// Refusal.
void run_alone(const Plan& plan, std::chrono::steady_clock::time_point deadline);

}  // namespace tine::detail
