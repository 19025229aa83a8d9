#pragma once

#include "tine/detail/kernels.hpp"
#include "tine/detail/operator.hpp"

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
    std::string row_key;
    std::string value;
    Time due;
    Shard shard = 0;
    /// The user's key, whole.
    std::string key;
    std::size_t prefix_size = 0;

    std::string_view prefix() const { return std::string_view(row_key).substr(0, prefix_size); }
    Kind kind() const { return static_cast<Kind>(row_key[prefix_size]); }
    /// A timer's name, or a record's stamp.
    std::string_view rest() const { return std::string_view(row_key).substr(prefix_size + 1); }
  };

  struct HeldRecord {
    Meta origin;
    std::string_view payload;
  };
  static HeldRecord held_record(const Event& event);

  /// The two may be one. `set_aside` may be null.
  Agenda(const Schema& key, RowCache& by_event_time, RowCache& by_clock, RowCache* set_aside,
         bool timed);
  /// For one that only holds records.
  Agenda(const Schema& key, RowCache& rows) : Agenda(key, rows, rows, nullptr, true) {}

  /// Later calls are about this key. An event-time timer will not be due before `not_before`, and
  /// is not set if it would be due after `not_after`.
  void focus(std::string_view prefix, Shard shard, Time not_before = Time::min(),
             Time not_after = kNotDue);

  void set_timer(std::string_view name, Time at, bool by_clock);
  void cancel_timer(std::string_view name);
  /// Never brings the key's expiry forward.
  void expire_at(Time at);
  /// `is_new` is Context::has_new_stamp.
  void hold_record(const Meta& meta, std::string_view payload, Time due, bool is_new);
  /// Drops the key's timers and expiry.
  void forget();

  /// The end of the input runs all that is due later than an expiry, but not that. So it waits in a
  /// state of its own until time goes on.
  void set_expiry_aside(Time at);
  bool has_expiry_aside();
  RowCache* rows_set_aside() { return set_aside_; }

  RowCache& rows(bool by_clock) { return by_clock ? by_clock_ : by_event_time_; }
  /// Takes a due row out of its state.
  Event take(RowCache& rows, Row& row) const;

 private:
  std::string key(Kind kind, std::string_view rest = {}) const;

  const Schema& key_;
  RowCache& by_event_time_;
  RowCache& by_clock_;
  RowCache* set_aside_;
  bool timed_;
  std::string prefix_;
  Shard shard_ = 0;
  Time not_before_;
  Time not_after_;
};

/// Declares one state of an agenda.
void add_agenda_state(const PlanPoint& input, const std::string& name, const Schema& key,
                      const Schema& record);

}  // namespace tine::detail
