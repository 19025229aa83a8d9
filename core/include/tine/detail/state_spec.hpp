#pragma once

#include <cstdint>
#include <string>

#include "tine/detail/schema.hpp"

namespace tine::detail {

/// A state's index in the catalog, which its stored keys carry.
using StateId = std::uint16_t;

/// What a migration must know of a window state to move its panes into other windows.
struct WindowShape {
  /// The numbers are stored.
  enum class Kind { none = 0, sliding = 1, session = 2, counted = 3 };

  Kind kind = Kind::none;
  /// A session's gap. For count windows, a millisecond stands for a record.
  Duration size{0};
  Duration slide{0};
  Duration grace{0};
  bool processing_time = false;
  Duration offset{0};
  /// Such as "days in Europe/Berlin". The size and slide are then the usual length.
  std::string calendar;

  static constexpr std::size_t kMembersInFormat1 = 5;
  BOOST_DESCRIBE_CLASS(WindowShape, (),
                       (kind, size, slide, grace, processing_time, offset, calendar), (), ())
};

// Parts that follow their owner, and hold nothing that a migration needs.
inline constexpr std::string_view kBacklogKind = "backlog";
inline constexpr std::string_view kSpilledKind = "spilled";
inline constexpr std::string_view kSpilledPart = "/(spilled)";
/// The owner of the states of a SQL statement. It has no rows itself.
inline constexpr std::string_view kQueryKind = "query";

/// What a job declares about one keyed set of rows, and what the catalog keeps of it.
struct StateSpec {
  /// An operator names its further states NAME/PART.
  std::string name;
  /// The operator that writes it, such as "aggregate" or "window".
  std::string kind;
  /// The aggregator, window and whatever else gives the rows their meaning.
  std::string definition;
  Schema key;
  /// What queries show. It is at the front of a row's value.
  Schema value;
  /// The operator's own bytes, which follow it.
  Schema hidden;
  /// How many leading fields of the key choose its shard; 0 for the whole key.
  std::uint32_t shard_fields = 0;
  /// An operator's bookkeeping, which is not offered to queries.
  bool internal = false;
  /// The tables whose every change it must have seen.
  std::vector<std::string> derived_from;
  /// In a row's key, `key` is followed by a byte and the operator's own. That byte picks the one
  /// child of `hidden` that is the row's value.
  bool tagged = false;
  WindowShape window;
  /// The labels of the migrations that it has had. In a job, that of the one it declares.
  std::vector<std::string> migrations;
  /// If not 0, a key's hash chooses one of so many tasks of a bolt, and that task its shard.
  std::uint32_t tasks = 0;
  /// For an interval join: a row says whether it has matched since it was written.
  bool notes_matches = false;
  /// For a processor.
  bool has_event_time = false;

  // Only the catalog has the rest.
  /// For each version of its rows from 1, the pair of `value` and `hidden` with their defaults.
  std::vector<Schema> layouts;
  /// It was dropped or replaced. It is then `internal` too, and its id is never used again.
  bool retired = false;
  /// The retired state whose rows the latest upgrade moves into it.
  std::optional<StateId> migrates_from;

  /// That with which rows are written.
  std::uint32_t version() const {
    return layouts.empty() ? 1 : static_cast<std::uint32_t>(layouts.size());
  }
  /// Whether its rows are all that its changes have added up to.
  bool is_table() const { return kind == "table" || kind == "mirror"; }
  bool follows_owner() const { return kind == kBacklogKind || kind == kSpilledKind; }
  /// The state that users know it by: itself, or the one that it is a part of.
  std::string_view owner() const { return std::string_view(name).substr(0, name.find('/')); }

  static constexpr std::size_t kMembersInFormat1 = 16;
  BOOST_DESCRIBE_CLASS(StateSpec, (),
                       (name, kind, definition, key, value, hidden, shard_fields, internal,
                        derived_from, tagged, window, migrations, tasks, layouts, retired,
                        migrates_from, notes_matches, has_event_time),
                       (), ())
};

/// Also gives a spec of format 1 the members that it lacks.
void decode_value(ByteReader& in, StateSpec& spec);

}  // namespace tine::detail
