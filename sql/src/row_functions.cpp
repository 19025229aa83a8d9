#include "tine/sql/row_functions.hpp"

#include "tine/detail/buffer.hpp"

namespace tine::sql {
namespace {

class RowKeyPicker final : public Implementing<RowKeyPicker, Picking> {
 public:
  explicit RowKeyPicker(Selection key) : key_(std::move(key)) {}

  void describe(Schema& schema) const override {
    if (!key_.types.empty()) schema = schema_for(key_.types, Form::key);
  }

  void pick(Walk& walk, Pieces& out) override {
    const std::size_t count = key_.slots.size();
    if (count == 1 && (key_.types[0].kind == Kind::text || key_.types[0].is_whole()))
      return pick_plain(walk, out);
    do {
      const Value* const row = walk.item<Row>().value.values;
      for (std::size_t at = 0; at < count; ++at)
        write_key(key_.types[at], row[key_.slots[at]], out.bytes(), at + 1 == count);
      out.end_piece();
    } while (walk.next());
  }

 private:
  /// The same for the commonest keys, written through a pointer.
  void pick_plain(Walk& walk, Pieces& out) {
    const auto items = walk.chunk.items<Row>();
    const std::size_t slot = key_.slots[0];
    const bool is_text = key_.types[0].kind == Kind::text;
    std::size_t most = 0;
    for (const Item<Row>& item : items)
      most += 1 + sizeof(std::int64_t) + item.value.values[slot].size;
    plain_.release();
    char* end = plain_.room(most);
    for (; walk.at < items.size(); ++walk.at) {
      const Value value = items[walk.at].value.values[slot];
      const std::uint64_t ordered =
          __builtin_bswap64(static_cast<std::uint64_t>(value.whole) ^ kSignBit);
      char* const start = end;
      *end++ = value.is_null ? 0 : 1;
      if (!value.is_null) {
        end = is_text ? detail::write_key(end, value.text())
                      : write_bytes(end, {reinterpret_cast<const char*>(&ordered), sizeof ordered});
      }
      out.add_view({start, end});
    }
  }

  /// A copy of the picker has its own.
  struct OwnBuffer : Buffer {
    OwnBuffer() = default;
    OwnBuffer(const OwnBuffer& /*other*/) : Buffer() {}
  };

  Selection key_;
  OwnBuffer plain_;
};

class RowValuePicker final : public Implementing<RowValuePicker, Picking> {
 public:
  RowValuePicker(Selection value, Framing framing, Selection sorted_by,
                 std::vector<SortOrder> order)
      : value_(std::move(value)),
        framing_(framing),
        sorted_by_(std::move(sorted_by)),
        order_(std::move(order)) {}

  void describe(Schema& schema) const override {
    schema = schema_for(value_.types, Form::value);
    if (framing_ == Framing::optional) schema = {.kind = ValueKind::optional, .children = {schema}};
    if (framing_ != Framing::weighted) return;
    if (!order_.empty())
      schema.children.insert(schema.children.begin(), {ValueKind::binary, "order"});
    schema.children.insert(schema.children.begin(), {ValueKind::integer, "copies"});
  }

  void pick(Walk& walk, Pieces& out) override {
    do {
      write(walk.item<Row>().value, out.bytes());
      out.end_piece();
    } while (walk.next());
  }

 private:
  void write(const Row& row, std::string& out) {
    if (framing_ == Framing::weighted) put_signed(out, row.weight);
    if (framing_ == Framing::optional) put_primitive(out, row.weight > 0);
    if (framing_ == Framing::optional && row.weight <= 0) return;
    if (!order_.empty()) {
      clear_scratch(sort_key_);
      for (std::size_t at = 0; at < order_.size(); ++at)
        write_sort_key(sorted_by_.types[at], row.values[sorted_by_.slots[at]], order_[at],
                       sort_key_);
      put_sized(out, sort_key_);
    }
    for (std::size_t at = 0; at < value_.slots.size(); ++at)
      write_value(value_.types[at], row.values[value_.slots[at]], out);
  }

  Selection value_;
  Framing framing_;
  Selection sorted_by_;
  std::vector<SortOrder> order_;
  std::string sort_key_;
};

}  // namespace

Own<Picking> key_picker(const Selection& key) { return new RowKeyPicker(key); }

Own<Picking> value_picker(const Selection& value, Framing framing, const Selection& sorted_by,
                          const std::vector<SortOrder>& order) {
  return new RowValuePicker(value, framing, sorted_by, order);
}

Value* read_values(std::span<const Type> types, ByteReader& in, Value* out, Arena& arena,
                   Form form) {
  for (const Type& type : types) *out++ = read_value(type, in, arena, form);
  return out;
}

Value* read_keys(std::span<const Type> types, std::string_view key, Value* out, Arena& arena) {
  ByteReader in(key);
  for (const Type& type : types) *out++ = read_key(type, in, arena, &type == &types.back());
  return out;
}

}  // namespace tine::sql
