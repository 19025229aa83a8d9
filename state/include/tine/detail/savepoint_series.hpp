#pragma once

#include "tine/detail/savepoint.hpp"

namespace tine::detail {

/// The savepoints that one job takes on a schedule, each in a folder that is named after its time.
/// Calls throw as a Location's do.
class SavepointSeries {
 public:
  struct Entry {
    Time taken;
    Savepoint savepoint;
  };

  explicit SavepointSeries(Location folder) : folder_(std::move(folder)) {}
  /// `all` is what --savepoints names.
  static SavepointSeries of_job(const Location& all, std::string job);

  Location place_for(Time taken) const;
  /// The newest so many, but for those whose manifest is missing or damaged. The oldest comes
  /// first.
  std::vector<Entry> entries(std::size_t most = SIZE_MAX) const;

  /// Deletes those from before that time but the newest two, and the files that no other names.
  void delete_before(Time time) const;

 private:
  /// By their times, the folders of all that were ever begun.
  std::map<Time, std::string> folders() const;
  std::optional<Entry> open(Time taken, const std::string& name) const;

  Location folder_;
};

}  // namespace tine::detail
