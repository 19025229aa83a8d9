// The kernels that pair values with a table's rows.
#include <fmt/core.h>

#include <algorithm>

#include "backlog.hpp"
#include "results.hpp"
#include "table.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

struct Reading {
  std::vector<KeyedInput> inputs;
  std::size_t table;
  std::optional<std::size_t> backlog;
  Own<Transforming> decode;
};

class TableReader : public Shuffling {
 public:
  TableReader(const OperatorSetup& setup, const Reading& reading)
      : Shuffling(setup),
        inputs_(reading.inputs),
        table_(reading.table),
        spec_(setup.plan.states[reading.table].spec),
        out_(*this, reading.decode) {
    if (reading.backlog) backlog_.emplace(*this, *reading.backlog, inputs_, node().awaits_table);
  }

 protected:
  RowCache& rows() const { return context().rows(table_); }

  /// What queries show of the row. One whose time is up may not have been erased yet.
  std::optional<std::string_view> value_of(const Row& row) const {
    if (!row.exists() || (row.due() <= context().now && !node().function)) return std::nullopt;
    return shown_part(row.value());
  }

  std::string_view shown_part(std::string_view value) const {
    ByteReader in(value);
    return spec_.hidden.kind == Schema::Kind::nothing ? value : take_value(spec_.value, in);
  }

  /// Whether the table still lacks some effects of the input that has been read.
  bool table_is_behind() const {
    return node().awaits_table &&
           std::ranges::any_of(plan().nodes[*node().after].held_by, [&](const auto& holder) {
             return context().is_unfinished(holder.first);
           });
  }

  std::vector<KeyedInput> inputs_;
  std::size_t table_;
  const StateSpec& spec_;
  std::optional<Backlog> backlog_;
  Results out_;
};

class Lookup final : public TableReader {
 public:
  using TableReader::TableReader;

  void push(std::size_t port, Chunk chunk) override {
    send_by_key(inputs_[port], chunk, port, &spec_);
  }

  void finish() override {
    if (backlog_) {
      backlog_->begin();
      if (table_is_behind()) backlog_->block();
      Budget budget = backlog_->new_budget();
      backlog_->drain(budget, [&](const Message& message, std::string& /*resume*/) {
        give(message, rows().load(message.key.key, message.key.shard));
        return true;
      });
    }
    receive_with_rows(Arrival::by_origin, rows(),
                      [&](std::span<const Message> messages, std::span<Row* const> found) {
                        for (std::size_t at = 0; at < found.size(); ++at) {
                          backlog_ && backlog_->is_blocked() ? backlog_->park(messages[at])
                                                             : give(messages[at], *found[at]);
                        }
                      });
    out_.flush();
  }

 private:
  void give(const Message& message, const Row& row) {
    put_optional(out_.begin_row(row.key()).append(message.payload), value_of(row));
    out_.end_row(message.meta);
  }
};

/// Pairs each value with the rows whose keys start with its prefix, or with every row.
class Scan final : public TableReader {
 public:
  using TableReader::TableReader;

  void push(std::size_t /*port*/, Chunk chunk) override {
    if (!is_whole()) return send_by_key(inputs_.front(), chunk);
    encode_each(inputs_.front(), chunk,
                [&](std::string_view, std::string_view value, const Meta* meta) {
                  for (std::size_t to = 0; to < context().threads; ++to)
                    send_to(to, {}, meta, 0, value);
                });
  }

  void finish() override {
    Budget budget = backlog_ ? backlog_->new_budget() : Budget::endless(context());
    const auto serve = [&](const Message& message, std::string& resume) {
      return !budget.is_full() && scan(message, resume, budget, true);
    };
    if (backlog_) {
      backlog_->begin();
      if (!is_whole() && table_is_behind()) backlog_->block();
      backlog_->drain(budget, serve);
    }
    receive(Arrival::by_origin, [&](std::span<const Message> messages) {
      for (const Message& message : messages) {
        if (std::string resume; is_whole()) {
          scan_all_shards(message, budget);
        } else if (backlog_) {
          backlog_->offer(message, serve);
        } else {
          serve(message, resume);
        }
      }
    });
    out_.flush();
  }

 private:
  /// A value that waits to be paired with every row takes a row for each shard, so it waits only if
  /// there are more rows than this.
  static constexpr std::size_t kRowsWorthWaitingFor = 1024;

  bool is_whole() const { return !inputs_.front().key; }

  void give(const Message& message, std::string_view key, std::string_view value) {
    out_.begin_row(key).append(message.payload).append(value);
    out_.end_row(message.meta);
    ++given_;
  }

  /// Within the message's shard. Returns false, with the next key in `resume`, if it has stopped.
  bool scan(const Message& message, std::string& resume, Budget& budget, bool may_stop) {
    const std::string_view prefix = message.key.key;
    const std::size_t given_before = given_;
    return rows().scan(
        {message.key.shard, std::string(std::max<std::string_view>(prefix, resume)),
         prefix_end(prefix)},
        [&](const Row& row) {
          if (may_stop && given_ > given_before && budget.is_spent()) {
            resume = row.key();
            return false;
          }
          if (const auto value = value_of(row)) give(message, row.key(), *value);
          budget.spend(row.key().size() + row.value().size() + message.payload.size());
          return true;
        });
  }

  void scan_all_shards(Message message, Budget& budget) {
    if (!backlog_) {
      return rows().for_each([&](std::string_view key, std::string_view value) {
        give(message, key, shown_part(value));
      });
    }
    const std::size_t given_before = given_;
    for (std::uint32_t shard = 0; shard < context().shards; ++shard) {
      message.key.shard = static_cast<Shard>(shard);
      if (owner(message.key.shard) != context().thread) continue;
      backlog_->offer(message, [&](const Message& one, std::string& resume) {
        return scan(one, resume, budget, given_ - given_before > kRowsWorthWaitingFor);
      });
    }
  }

  std::size_t given_ = 0;
};

template <class Reader>
PlanPoint add_reader(Reading reading, const Label& label, const TablePoint& table, bool awaits,
                     bool may_wait) {
  const PlanPoint& first = reading.inputs.front().point;
  if (may_wait && !first.node().function) {
    const std::string owner(first.plan->states[table.state].spec.owner());
    reading.backlog = add_backlog_state(owner, reading.inputs);
  }
  PlanNode node{.make = maker<Reader>(reading),
                .shuffles = true,
                .after = table.changes.outlet.node,
                .awaits_table = awaits,
                .gives_at_once = true,
                .state = reading.backlog};
  for (const KeyedInput& other : std::span(reading.inputs).subspan(1)) {
    node.inputs.push_back(other.point.outlet);
  }
  return first.then(label, std::move(node));
}

/// Checks that `prefix` is what the table is sharded by.
void check_prefix(const StateSpec& table, const Label& label, const Schema& prefix) {
  require(table.shard_fields > 0, label,
          fmt::format("table \"{}\" needs shard_fields to be scanned by a prefix", table.name));
  Schema fields{Schema::Kind::tuple};
  fields.children.assign(table.key.children.begin(),
                         table.key.children.begin() + table.shard_fields);
  for (Schema& field : fields.children) field.field.clear();
  const std::string wanted = to_string(table.shard_fields == 1 ? fields.children.front() : fields);
  require(to_string(prefix) == wanted, label,
          fmt::format("table \"{}\" is sharded by {}, but the function gives {}", table.name,
                      wanted, to_string(prefix)));
}

PlanPoint add_any_scan(const KeyedInput& input, const Label& label, const TablePoint& table,
                       const Own<Transforming>& decode, bool awaits) {
  PlanState& state = input.point.plan->states[table.state];
  if (input.key) check_prefix(state.spec, label, schema_picked_by(input.key));
  state.ordered |= input.key || !input.point.node().function;
  return add_reader<Scan>({{input}, table.state, {}, decode}, label, table, awaits, true);
}

}  // namespace

PlanPoint add_lookup(const KeyedInput& input, const Label& label, const TablePoint& table,
                     const Own<Transforming>& decode) {
  return add_reader<Lookup>({{input}, table.state, {}, decode}, label, table, true,
                            !table.changes.node().held_by.empty());
}

PlanPoint add_prompt_lookup(const std::vector<KeyedInput>& inputs, const Label& label,
                            const TablePoint& table) {
  return add_reader<Lookup>({inputs, table.state}, label, table, false, false);
}

PlanPoint add_scan(const KeyedInput& input, const Label& label, const TablePoint& table,
                   const Own<Transforming>& decode) {
  return add_any_scan(input, label, table, decode, true);
}

PlanPoint add_prompt_scan(const KeyedInput& input, const Label& label, const TablePoint& table) {
  return add_any_scan(input, label, table, {}, false);
}

}  // namespace tine::detail
