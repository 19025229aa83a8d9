#pragma once

#include "tine/detail/bound_job.hpp"
#include "tine/detail/inspection.hpp"
#include "tine/detail/savepoint.hpp"

// --rewind: a restore from a scheduled savepoint, in the place of the job that is there.
namespace tine::detail {

class Rewind {
 public:
  /// Nothing without the flag, or if it has had its turn. `present` is the job that it would
  /// replace, if any. Throws unless the savepoint fits, and the job could go on from it.
  static std::optional<Rewind> wanted(const std::shared_ptr<const Plan>& plan,
                                      const EngineOptions& options,
                                      const std::optional<StoredJob>& present);

  /// Says where it goes back to, and what each sink will see again.
  const std::vector<std::string>& effects() const { return effects_; }
  /// Throws, with the effects, unless the flags allow them. Otherwise it logs them.
  void confirm() const;
  /// Before the savepoint's undelivered output is written. Safe to repeat.
  void put_back_sinks(const Catalog& restored) const;

  const Savepoint& savepoint() const { return savepoint_; }
  /// Of the job that it makes.
  const Catalog& catalog() const { return catalog_; }

 private:
  Rewind(std::shared_ptr<const Plan> plan, EngineOptions options, Time taken, Savepoint savepoint);

  void inherit(const std::optional<StoredJob>& present);
  void describe(const std::optional<StoredJob>& present);

  std::shared_ptr<const Plan> plan_;
  EngineOptions options_;
  Time taken_;
  Savepoint savepoint_;
  Catalog catalog_;
  std::vector<PlanSink> marked_;
  std::vector<std::string> effects_;
};

/// Whether the job with this catalog came of the --rewind in `options`, or of one after it.
bool has_rewound(const Catalog& catalog, const EngineOptions& options);

inline constexpr std::string_view kRewindIsSpent =
    "the job has gone back to the time of --rewind before, which it does only once for each time";

}  // namespace tine::detail
