#include "tine/detail/savepoint_series.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <ranges>

#include "savepoint_files.hpp"
#include "tine/detail/checksummed.hpp"

namespace tine::detail {
namespace {

/// It has no colon, which some file systems refuse.
std::string name_for(Time taken) {
  const auto second = floor<std::chrono::seconds>(taken);
  return fmt::format("{:%Y%m%dT%H%M%S}.{:03}Z",
                     fmt::gmtime(std::chrono::system_clock::to_time_t(second)),
                     (taken - second).count());
}

std::optional<Time> time_in(const std::string& name) {
  std::tm fields{};
  const char* const rest = strptime(name.c_str(), "%Y%m%dT%H%M%S.", &fields);
  if (rest == nullptr) return std::nullopt;
  const Time time(std::chrono::seconds(timegm(&fields)) +
                  Duration(std::strtol(rest, nullptr, 10) % 1000));
  return name_for(time) == name ? std::optional(time) : std::nullopt;
}

}  // namespace

SavepointSeries SavepointSeries::of_job(const Location& all, std::string job) {
  std::ranges::replace_if(
      job, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, '-');
  return SavepointSeries(all / job);
}

Location SavepointSeries::place_for(Time taken) const { return folder_ / name_for(taken); }

std::map<Time, std::string> SavepointSeries::folders() const {
  std::map<Time, std::string> all;
  for (const std::string& name : folder_.folders()) {
    if (const auto time = time_in(name)) all[*time] = name;
  }
  return all;
}

std::optional<SavepointSeries::Entry> SavepointSeries::open(Time taken,
                                                            const std::string& name) const {
  const std::optional<std::string> manifest = (folder_ / name / kSavepointIndexFile).get();
  if (!manifest || !without_checksum(*manifest)) return std::nullopt;
  return Entry{taken, Savepoint(folder_ / name, *manifest)};
}

std::vector<SavepointSeries::Entry> SavepointSeries::entries(std::size_t most) const {
  std::vector<Entry> found;
  for (const auto all = folders(); const auto& [taken, name] : all | std::views::reverse) {
    if (found.size() == most) break;
    if (auto entry = open(taken, name)) found.push_back(std::move(*entry));
  }
  std::ranges::reverse(found);
  return found;
}

void SavepointSeries::delete_before(Time time) const {
  // A former coordinator may still be writing one that shares files with the one before the newest.
  constexpr int kAlwaysKept = 2;
  const std::map<Time, std::string> all = folders();
  if (all.empty() || all.begin()->first >= time) return;
  std::set<std::string> named;
  int kept = 0;
  for (const auto& [taken, name] : all | std::views::reverse) {
    if (taken < time && kept >= kAlwaysKept) {
      delete_unnamed(folder_, name, kSavepointIndexFile, named);
    } else if (const auto entry = open(taken, name)) {
      ++kept;
      for (const StoredFile& piece : entry->savepoint.index().pieces)
        named.insert(entry->savepoint.files().place_of(piece).string());
    }
  }
}

}  // namespace tine::detail
