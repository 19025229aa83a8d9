#include "lone_context.hpp"

#include <fmt/core.h>

#include "tine/detail/catalog.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/pipeline.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxHeldBytes = std::size_t{128} << 20;

/// A row cache reads nothing from a view that says it is empty.
class EmptyView final : public View {
 public:
  bool is_empty(StateId /*state*/) const override { return true; }
  TxId txid() const override { return 0; }
  const Catalog& catalog() const override { refuse(); }
  void get(StateId, std::span<const KeyRef>,
           const std::function<void(std::size_t, const StoredRow&)>&) const override {
    refuse();
  }
  std::unique_ptr<RowCursor> scan(StateId, Shard, std::string_view,
                                  std::string_view) const override {
    refuse();
  }
  DuePlace due_keys(StateId, Shard, const DuePlace&, std::size_t,
                    std::vector<std::string>&) const override {
    refuse();
  }

 private:
  [[noreturn]] static void refuse() { throw std::logic_error("an empty view was read"); }
};

}  // namespace

LoneContext::LoneContext(const Plan& plan, const View* view, const CallLimits& limits)
    : plan_(plan),
      view_(view),
      deadline_(limits.deadline),
      caches_(plan.states.size()),
      shuffled_(plan.nodes.size()) {
  constexpr std::size_t kEndless = ~std::size_t{0} / 2;
  shards = view != nullptr ? view->catalog().shards : 1;
  txid = view != nullptr ? view->txid() : 0;
  now = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  firing = {std::chrono::days(1), kEndless, kEndless};
  has_input = true;
  row_limit = limits.rows;
  interrupted = true;
}

void LoneContext::poll() {
  std::size_t held = held_bytes;
  for (const Buffer& buffer : shuffled_) held += buffer.view().size();
  for (const auto& cache : caches_) held += cache && view_ == nullptr ? cache->bytes() : 0;
  if (held > kMaxHeldBytes) {
    failure_ = fmt::format("its rows passed the limit of {} MiB in {}", kMaxHeldBytes >> 20,
                           plan_.nodes[running].name);
  } else if (std::chrono::steady_clock::now() >= deadline_) {
    failure_ = fmt::format("its deadline passed in {}", plan_.nodes[running].name);
    reason_ = Reason::timed_out;
  } else {
    return;
  }
  throw Abandoned();
}

void LoneContext::threw(std::size_t node, const Meta& /*origin*/) {
  if (failure_.empty()) failure_ = fmt::format("{}: {}", plan_.nodes[node].name, current_cause());
  throw Abandoned();
}

RowCache& LoneContext::rows(std::size_t state) {
  static const EmptyView kEmpty;
  if (!caches_[state]) {
    const StateId id = view_ != nullptr ? view_->catalog().state(plan_.states[state].spec.name) : 0;
    caches_[state] = std::make_unique<RowCache>(id, plan_.states[state].ordered, 0, shards);
    caches_[state]->begin(txid + 1, view_ != nullptr ? *view_ : kEmpty);
  }
  return *caches_[state];
}

void run_alone(const Plan& plan, std::chrono::steady_clock::time_point deadline) {
  LoneContext context(plan, nullptr, {deadline, ~std::size_t{0}});
  try {
    Pipeline pipeline(plan, std::nullopt, context);
    for (std::size_t stage = 0; stage < Pipeline::stages(plan, std::nullopt); ++stage)
      pipeline.end_stage(stage);
  } catch (const Abandoned&) {
    throw Refusal(context.reason(), "the query failed: " + context.failure());
  }
}

}  // namespace tine::detail
