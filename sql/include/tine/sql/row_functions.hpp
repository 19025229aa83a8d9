#pragma once

#include "tine/detail/kernels.hpp"
#include "tine/sql/relation.hpp"

// The tables of functions by which kernels handle rows.
namespace tine::sql {

/// What every stream of a SQL job has.
struct Row {
  const Value* values;
  /// How many copies of it come, or below 0 how many go.
  std::int64_t weight;
};

/// Some of a row's columns.
struct Selection {
  /// Each is named as its field is to be.
  std::vector<Type> types;
  std::vector<std::size_t> slots;
};

Own<Picking> key_picker(const Selection& key);

enum class Framing {
  plain,
  /// After the row's weight.
  weighted,
  /// As an optional, which is empty for a row that goes.
  optional
};

/// With an `order`, its sort key comes before the columns, as text.
Own<Picking> value_picker(const Selection& value, Framing framing, const Selection& sorted_by = {},
                          const std::vector<SortOrder>& order = {});

// Both return the end of the values that they have read.
Value* read_values(std::span<const Type> types, ByteReader& in, Value* out, Arena& arena,
                   Form form = Form::value);
Value* read_keys(std::span<const Type> types, std::string_view key, Value* out, Arena& arena);

/// Makes rows of any items. `Make` is called with one, an arena, and `emit(values, weight)`.
template <class In, class Make>
class RowMaker final : public Implementing<RowMaker<In, Make>, Transforming> {
 public:
  explicit RowMaker(Make make) : make_(std::move(make)) {}

  ItemType output() const override { return item_type<Row>(); }
  void transform(Walk& walk, Output& out) override {
    if (walk.at == 0) arena_.reset();
    do {
      const Item<In>& item = walk.item<In>();
      make_(item.value, arena_, [&](const Value* values, std::int64_t weight) {
        out.add<Row>(Row{values, weight}, item.meta);
      });
    } while (walk.next());
  }

 private:
  Make make_;
  Arena arena_;
};

template <class In = EncodedRow, class Make>
Own<Transforming> row_maker(Make make) {
  return new RowMaker<In, Make>(std::move(make));
}

}  // namespace tine::sql
