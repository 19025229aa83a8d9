// A join of two tables, made of other kernels. Each key that may have changed looks up both of its
// rows, and the joined table takes what `combine` makes of them.
#include "results.hpp"
#include "table.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/shuffle.hpp"

namespace tine::detail {
namespace {

/// Picks a piece of each EncodedRow, given what another Picking, if any, has picked of it.
class RowPicking final : public Implementing<RowPicking, Picking> {
 public:
  using Write =
      std::function<void(const EncodedRow& row, std::string_view picked, std::string& out)>;

  RowPicking(Schema schema, Write write, const Own<Picking>& inner = {})
      : schema_(std::move(schema)), write_(std::move(write)), inner_(inner) {}

  void describe(Schema& schema) const override { schema = schema_; }

  void pick(Walk& walk, Pieces& out) override {
    const std::size_t first = walk.at;
    picked_.clear();
    picked_.make_room(walk.chunk.size);
    if (inner_) {
      inner_->pick(walk, picked_);
    } else {
      walk.at = walk.chunk.size;
    }
    for (std::size_t at = first; at < walk.at; ++at) {
      write_(walk.chunk.items<EncodedRow>()[at].value, inner_ ? picked_[at - first] : "",
             out.bytes());
      out.end_piece();
    }
  }

 private:
  Schema schema_;
  Write write_;
  Own<Picking> inner_;
  Pieces picked_;
};

template <class Write>
Own<Picking> picking(const Schema& schema, Write write) {
  return new RowPicking(schema, [write](const EncodedRow& row, std::string_view /*picked*/,
                                        std::string& out) { write(row, out); });
}

Own<Picking> own_key(const Schema& key) {
  return picking(key, [](const EncodedRow& row, std::string& out) { out.append(row.key); });
}

/// Splits a table's change into its row before, which leaves, and its row after. The value of each
/// is an optional that is there, and then whether the row stays.
class ChangedRows final : public Operator {
 public:
  ChangedRows(const OperatorSetup& setup, Schema value)
      : Operator(setup), value_(std::move(value)) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    for (const auto& [meta, change] : chunk.items<EncodedRow>()) {
      ByteReader in(change.value);
      for (const bool stays : {false, true}) {
        if (in.byte() == 0) continue;
        std::string& value = out_.begin_row(change.key);
        put_optional(value, take_value(value_, in));
        put_primitive(value, stays);
        out_.end_row(*meta);
      }
    }
    out_.flush();
  }

 private:
  Schema value_;
  Results out_{*this, {}};
};

/// An index has a link for each left row: the right key as a prefix, and then the left key. Returns
/// the left keys that changes of the right table affect.
KeyedInput add_links(const TablePoint& left, const TablePoint& right, const Label& label,
                     const Own<Picking>& foreign_key) {
  std::vector<PlanState>& states = left.changes.plan->states;
  const StateSpec from = states[left.state].spec;
  const Schema right_key = states[right.state].spec.key;
  const Own<Picking> link(new RowPicking(
      {.kind = Schema::Kind::tuple, .children = {right_key, from.key}},
      [](const EncodedRow& row, std::string_view prefix, std::string& out) {
        out.append(prefix).append(row.key);
      },
      foreign_key));
  const std::string name = std::string(label.name) + "/links";
  const TablePoint links =
      add_index({left.changes.then(label, {.make = maker<ChangedRows>(from.value)}), link,
                 picking(schema_of<std::optional<std::monostate>>(),
                         [](const EncodedRow& row, std::string& out) { out += row.value.back(); })},
                {"index", label.here, label.name}, name);

  states[left.state].links[name] = [link](std::string_view key, std::string_view value) {
    const std::string present = '\1' + std::string(value);
    Item<EncodedRow> row{&kNoOrigin, {key, present}};
    Pieces picked;
    picked.make_room(1);
    walk_alone({&row, 1}, [&](Walk& walk) { link->pick(walk, picked); });
    return std::string(picked[0]);
  };

  const auto as_prefix = [right_key](const EncodedRow& row, std::string& out) {
    out += key_as_prefix(right_key, row.key);
  };
  const auto linked_key = [right_key](const EncodedRow& row, std::string& out) {
    ByteReader in(row.key);
    skip_key(right_key, in);
    out.append(in.rest());
  };
  return {add_prompt_scan({right.changes, picking(right_key, as_prefix)},
                          {"state_scan", label.here}, links),
          picking(from.key, linked_key)};
}

}  // namespace

TablePoint add_table_join(const TablePoint& left, const TablePoint& right, const Label& label,
                          const Own<Picking>& foreign_key, const Own<Picking>& combine) {
  const Schema key = left.changes.plan->states[left.state].spec.key;
  const Schema right_key = left.changes.plan->states[right.state].spec.key;
  const Label look_up{"state_query", label.here};
  const PlanPoint lefts =
      add_prompt_lookup({{left.changes, own_key(key)},
                         foreign_key ? add_links(left, right, label, foreign_key)
                                     : KeyedInput{right.changes, own_key(key)}},
                        look_up, left);

  const auto whole_key = [right_key](const EncodedRow& /*row*/, std::string_view prefix,
                                     std::string& out) {
    ByteReader in(prefix);
    out += read_key_prefix(right_key, in);
  };
  const auto key_and_left = [](const EncodedRow& row, std::string& out) {
    put_sized(out, row.key);
    out.append(row.value);
  };
  const PlanPoint sides = add_prompt_lookup(
      {{lefts,
        foreign_key ? Own<Picking>(new RowPicking(right_key, whole_key, foreign_key))
                    : own_key(key),
        picking({}, key_and_left)}},
      look_up, right);

  const auto left_key = [](const EncodedRow& row, std::string& out) {
    out.append(ByteReader(row.value).sized());
  };
  const TablePoint joined = add_latest_table({sides, picking(key, left_key), combine},
                                             {"to_table", label.here, label.name}, {});
  note_derived(joined, left.state);
  note_derived(joined, right.state);
  return joined;
}

}  // namespace tine::detail
