#include "sink_marks.hpp"

#include <fmt/core.h>

#include "tine/detail/log.hpp"
#include "tine/detail/lone_sinks.hpp"

namespace tine::detail {
namespace {

/// The other sinks that are held wait meanwhile.
constexpr std::chrono::seconds kHoldPatience{3};

}  // namespace

SinkMarks::SinkMarks(const Plan& plan, const EngineOptions& options, const Catalog& catalog,
                     const Cancelled& cancelled) {
  for (const PlanSink& planned : bound_sinks(plan, options)) {
    if (!options.upserting_sinks.contains(planned.name)) continue;
    using Clock = std::chrono::steady_clock;
    const auto deadline = std::make_shared<Clock::time_point>(Clock::now() + kHoldPatience);
    SinkOptions identity = sink_identity(catalog, planned.name, 0);
    identity.cancelled = [=] { return cancelled() || Clock::now() >= *deadline; };
    held_[planned.name] = planned.factory(identity);
    attempt(planned.name, [&](Rewindable& sink) { cursor_ = std::max(cursor_, sink.hold()); });
    *deadline = Clock::time_point::max();
  }
  std::erase_if(held_, [](const auto& entry) { return entry.second == nullptr; });
}

void SinkMarks::attempt(const std::string& sink,
                        const std::function<void(Rewindable&)>& action) try {
  action(dynamic_cast<Rewindable&>(*held_.at(sink)));
} catch (const std::exception& trouble) {
  held_.at(sink).reset();
  log_warning(fmt::format("--rewind to this savepoint could not put back sink \"{}\": {}", sink,
                          trouble.what()));
}

void SinkMarks::attach(SavepointTarget& target, Time name, Time oldest) {
  if (held_.empty()) return;
  target.least_txid = cursor_;
  for (const auto& [sink, made] : held_) target.held_sinks.insert(sink);
  target.release_sinks = [this, name, oldest] {
    if (std::exchange(has_marked_, true)) throw Error("a worker failed while it was taken");
    for (const auto& [sink, made] : held_)
      attempt(sink, [&](Rewindable& own) { own.mark(name, oldest); });
  };
}

}  // namespace tine::detail
