#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "tine/sql/script.hpp"

namespace tine {
class Topology;
}

namespace tine::sql {

/// The statements of a job.
class JobFile {
 public:
  /// The files that it names are in `folder`. Throws Error, or Mistake for its syntax.
  explicit JobFile(Script script, std::filesystem::path folder = ".");
  static JobFile read(const std::filesystem::path& path);

  /// Adds its sources, views and sinks. Throws Mistake.
  void build(Topology& topology) const;

  /// What a query that is tried out gives.
  struct Watcher {
    std::function<void(const std::vector<std::string>& columns, bool updates)> on_columns;
    /// For each batch: by its JSON, how many copies of a row have come, or below 0 gone.
    std::function<void(const std::vector<std::pair<std::string, std::int64_t>>& rows)> on_rows;
  };
  /// Adds one SELECT, and of the file only what that reads. Throws Mistake.
  void build_trial(Topology& topology, const Script& query, const Watcher& watcher) const;

  /// Each source and view, with its columns and their types.
  std::vector<std::pair<std::string, std::string>> tables(Topology& topology) const;

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

}  // namespace tine::sql
