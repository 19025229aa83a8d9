#include "tine/detail/savepoint_schedule.hpp"

#include <fmt/core.h>

#include <condition_variable>

#include "sink_marks.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/savepoint_series.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookInterval = 250ms;
constexpr Duration kPauseAfterFailure = 1min;
constexpr std::size_t kShownSavepoints = 10;

class Scheduler {
 public:
  Scheduler(Driver& job, const Plan& plan, const EngineOptions& options,
            const std::stop_token& stop)
      : job_(job),
        plan_(plan),
        options_(options),
        series_(SavepointSeries::of_job(
            options.savepoints.until([stop] { return stop.stop_requested(); }), plan.job)),
        stop_(stop) {}

  void run() {
    std::mutex mutex;
    std::condition_variable_any never;
    for (std::unique_lock lock(mutex); !stop_.stop_requested();) {
      if (!job_.coordinates()) {
        due_ = {};
        options_.meters->saved_at = std::nullopt;
        options_.meters->savepoints = std::vector<SavepointNote>();
      } else if (wall_clock() >= due_) {
        attempt();
      }
      never.wait_for(lock, stop_, kLookInterval, [] { return false; });
    }
  }

  /// Takes one if it is due. At the job's end, it is due unless the last has the same txid.
  void attempt(bool is_at_end = false) try {
    // Until there is one, the age is that of the wait for it.
    if (!options_.meters->saved_at.load()) options_.meters->saved_at = wall_clock();
    if (options_.meters->savepoints.load().empty()) show_newest();
    const std::vector<SavepointSeries::Entry> listed = series_.entries(1);
    const SavepointSeries::Entry* const last = listed.empty() ? nullptr : &listed.back();
    const Time now = wall_clock();
    // It may be another job's of this name, or from a clock that was wrong.
    const bool counts =
        last != nullptr &&
        last->savepoint.index().catalog.uuid == job_.latest().get().view->catalog().uuid &&
        last->taken <= now + options_.savepoint_every;
    if (counts) options_.meters->saved_at = last->taken;
    due_ = counts ? last->taken + options_.savepoint_every : now;
    if (is_at_end ? counts && last->savepoint.index().txid == job_.latest().get().view->txid()
                  : now < due_)
      return;
    // The storage may be full.
    if (std::exchange(has_failed_, true)) series_.delete_before(now - options_.savepoint_retention);
    SavepointTarget target{series_.place_for(now), last != nullptr ? &last->savepoint : nullptr};
    SinkMarks marks(plan_, options_, job_.latest().get().view->catalog(),
                    [this] { return stop_.stop_requested(); });
    marks.attach(target, now,
                 std::min(now - options_.savepoint_retention, last != nullptr ? last->taken : now));
    job_.save(target);
    has_failed_ = false;
    options_.meters->saved_at = now;
    due_ = now + options_.savepoint_every;
    series_.delete_before(now - options_.savepoint_retention);
    show_newest();
  } catch (const std::exception& trouble) {
    due_ = wall_clock() + std::min(options_.savepoint_every, kPauseAfterFailure);
    if (!stop_.stop_requested())
      log_warning(fmt::format("--savepoints is tried again later: {}", trouble.what()));
  }

 private:
  void show_newest() const {
    std::vector<SavepointNote> notes;
    notes.reserve(kShownSavepoints);
    for (const auto& [taken, savepoint] : series_.entries(kShownSavepoints))
      notes.push_back({taken, savepoint.index().txid, shown(series_.place_for(taken).string())});
    options_.meters->savepoints = std::move(notes);
  }

  Driver& job_;
  const Plan& plan_;
  const EngineOptions& options_;
  SavepointSeries series_;
  std::stop_token stop_;
  Time due_;
  bool has_failed_ = false;
};

}  // namespace

SavepointSchedule::SavepointSchedule(Driver& job, const Plan& plan, const EngineOptions& options)
    : job_(job), plan_(plan), options_(options) {
  if (options.savepoints.empty()) return;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "tine-savepoints");
    Scheduler(job_, plan_, options_, stop).run();
  });
}

void SavepointSchedule::finish() {
  if (!thread_.joinable()) return;
  thread_ = {};
  Scheduler(job_, plan_, options_, {}).attempt(true);
}

}  // namespace tine::detail
