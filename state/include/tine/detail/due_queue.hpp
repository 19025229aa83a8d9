#pragma once

#include <array>
#include <vector>

#include "tine/detail/key_prefix.hpp"
#include "tine/detail/row.hpp"

namespace tine::detail {

/// The cached rows that are due. Only the soonest are kept in order, since most of the others are
/// put off or evicted before their time comes.
class DueQueue {
 public:
  /// With `by_key`, rows that are due together come in key order.
  explicit DueQueue(bool by_key) : by_key_(by_key) {}

  /// kNotDue takes the row out.
  void set(Row& row, Time due);
  /// The soonest, if it is due by `through`.
  Row* first(Time through);
  /// One of these follows `first`. Either may be null.
  std::array<const Row*, 2> runners_up() const;
  /// Of those that are due by `through`. It visits every row.
  std::size_t count(Time through) const;
  std::size_t bytes() const {
    return soon_.capacity() * sizeof(Ranked) + later_.capacity() * sizeof(Entry);
  }

 private:
  struct Entry {
    Time due;
    Row* row;
  };

  struct Ranked : Entry {
    /// Empty unless rows are ordered by key.
    KeyPrefix key;
  };

  static bool sooner(const Ranked& left, const Ranked& right);
  void sift(Ranked entry, std::size_t index);
  void add(Entry entry);
  void remove_later(std::size_t index);
  /// Moves `soon_through_`, so that about a sixteenth of the rows are soon.
  void divide();

  const bool by_key_;
  /// A binary heap of those that are due by `soon_through_`.
  std::vector<Ranked> soon_;
  Time soon_through_ = Time::min();
  /// Beyond this size, it is divided again.
  std::size_t most_soon_ = 0;
  std::vector<Entry> later_;
  /// None of those is due before this.
  Time later_from_ = kNotDue;
};

}  // namespace tine::detail
