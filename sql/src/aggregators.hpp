#pragma once

#include "tine/sql/row_functions.hpp"

namespace tine::sql {

/// One aggregate, with any number of its states, each in a numbered slot.
class Aggregator : public Functions {
 public:
  virtual void describe(Schema& state) const = 0;
  virtual bool is_flat() const = 0;
  virtual bool grows() const = 0;

  virtual void resize(std::size_t slots) = 0;
  virtual void clear(std::size_t slot) = 0;
  /// Adds a column of each row that is left to the slot at the row's index. With no column, a row
  /// counts as a value.
  virtual void add(Walk& walk, const std::uint32_t* slots, std::optional<std::size_t> column) = 0;
  virtual void add(std::size_t slot, Value value, std::int64_t weight) = 0;
  virtual void merge(std::size_t slot, std::size_t other) = 0;
  /// Merges in what `write` wrote.
  virtual void merge(std::size_t slot, ByteReader& in) = 0;
  virtual void write(std::size_t slot, std::string& out) const = 0;
  /// It may point into the state.
  virtual Value result(std::size_t slot, Arena& arena) = 0;
};

/// If it `retracts`, values may go as well as come. A `min` or `max` then keeps them all.
Own<Aggregator> make_aggregator(const AggregateCall& call, const Type& argument, const Type& result,
                                bool retracts);

}  // namespace tine::sql
