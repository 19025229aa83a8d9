#include "partial_windows.hpp"

#include <fmt/core.h>

#include "tine/detail/fill_scope.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/detail/watermarks.hpp"

namespace tine::detail {
namespace {

/// Where the windows of `is` begin to have all their records. `was` had closed those that end by
/// `closed`, and has had no record after `latest`.
Time first_whole(const WindowShape& was, const WindowShape& is, Time closed, Time latest) {
  constexpr Duration kNext{1};
  const bool has_same_bounds = was.size == is.size && was.slide == is.slide;
  // More grace opens closed windows again.
  if (has_same_bounds && is.grace <= was.grace) return Time::min();
  if (is.kind == WindowShape::Kind::session) {
    if (is.size < was.size) return shifted(latest, kNext);  // A session cannot be split.
    return shifted(closed, is.size - was.size);
  }
  const bool panes_fit = is.size % was.slide == Duration(0) &&
                         is.slide % was.slide == Duration(0) && was.size % was.slide == Duration(0);
  if (!has_same_bounds && !panes_fit) return shifted(latest, was.slide);
  return shifted(closed, kNext - std::min(was.size, is.size));
}

}  // namespace

void note_partial_windows(const BoundJob& job, const std::optional<Fill>& fill,
                          Progress& progress) {
  const Catalog& catalog = job.catalog;
  if (!is_tentative(catalog, progress)) return;
  const Plan& plan = *job.plan;
  for (std::size_t node = 0; node < plan.nodes.size(); ++node) {
    if (!plan.nodes[node].state) continue;
    const StateId id = catalog.state(plan.states[*plan.nodes[node].state].spec.name);
    const StateSpec& is = catalog.states[id];
    if (id < catalog.before->size() || is.window.kind == WindowShape::Kind::none) continue;
    if (fill && !is.window.processing_time && FillScope(plan, *fill).has_history(node)) continue;

    Time latest = latest_time(plan, node, progress.partitions.to_vector(), true);
    Time watermark = input_watermark(plan, node, [&](std::size_t source) {
      const auto known = progress.watermarks.find(plan.sources[source].name);
      return known == progress.watermarks.end() ? Time::max() : known->second;
    });
    if (is.window.processing_time) latest = watermark = job.options.clock();

    // A session may have begun up to a gap before its first record here.
    const bool is_session = is.window.kind == WindowShape::Kind::session;
    Time whole = shifted(latest, is_session ? is.window.size : Duration(1));
    if (is.migrates_from) {
      const WindowShape& was = catalog.states[*is.migrates_from].window;
      whole = first_whole(was, is.window, shifted(watermark, -was.grace), latest);
      const auto earlier = progress.whole_from.find(*is.migrates_from);
      if (earlier != progress.whole_from.end()) whole = std::max(whole, earlier->second);
    }
    if (whole == Time::min()) continue;
    progress.whole_from[id] = whole;
    log_warning(fmt::format(
        "state \"{}\": windows that start before {} may lack records from before this upgrade, so "
        "their results have is_final false",
        is.name, time_text(whole)));
  }
}

}  // namespace tine::detail
