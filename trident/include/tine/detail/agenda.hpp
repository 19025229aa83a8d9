#pragma once

#include "tine/detail/aggregation.hpp"
#include "tine/detail/due_rows.hpp"
#include "tine/options.hpp"

namespace tine::detail {

/// What an operator's keys wait for: timers, expiry, and records held back for event-time order.
///
/// There is a state for each clock. A row's key is the user's key, its Kind, and then a timer's
/// name or a record's stamp. A record at time t is due at t + 1 ms. So of the rows that are due
/// together, records come first and are the earlier, and a timer at T runs before the records at T.
class Agenda {
 public:
  enum class Kind : char { record, timer, expiry };

  /// A row that has fallen due, and is gone from its state.
  struct Event {
    /// The whole key of the row.
    std::string key;
    std::string value;
    Time due;
    Shard shard = 0;
  };

  struct HeldRecord {
    Meta origin;
    std::string_view payload;
  };
  /// Of an event of a record. `stamp` is what follows the Kind in its key.
  static HeldRecord held_record(const Event& event, std::string_view stamp);

  Agenda(RowCache& by_event_time, RowCache& by_clock, bool timed)
      : by_event_time_(by_event_time), by_clock_(by_clock), timed_(timed) {}

  /// Later calls are about this key. An event-time timer will not be due before `not_before`, and
  /// is not set if it would be due after `not_after`.
  void focus(std::string_view prefix, Shard shard, Time not_before = Time::min(),
             Time not_after = kNotDue);

  void set_timer(std::string_view name, Time at, bool by_clock);
  void cancel_timer(std::string_view name);
  /// Never brings the key's expiry forward.
  void expire_at(Time at);
  void hold_record(const Meta& meta, std::string_view payload, Time due);
  /// Drops the key's timers and expiry.
  void forget();

  RowCache& rows(bool by_clock) { return by_clock ? by_clock_ : by_event_time_; }
  /// Takes a due row out of its state.
  Event take(bool by_clock, Row& row);
  /// For one that was due by event time.
  void put_back(const Event& event);

 private:
  std::string key(Kind kind, std::string_view rest = {}) const;

  RowCache& by_event_time_;
  RowCache& by_clock_;
  bool timed_;
  std::string prefix_;
  Shard shard_ = 0;
  Time not_before_;
  Time not_after_;
};

/// Declares the state for one clock of an agenda.
void add_agenda_state(const PlanPoint& input, const std::string& name, const Schema& key,
                      const Schema& record);

/// Checks the options against the input, and returns what the catalog records of them.
std::string define_processor(const PlanPoint& input, const std::string& name,
                             const ProcessOptions& options);

}  // namespace tine::detail
