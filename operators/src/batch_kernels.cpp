// Operators whose scope is one batch.
#include <algorithm>

#include "combiner.hpp"
#include "results.hpp"
#include "tine/detail/shuffle.hpp"

namespace tine::detail {
namespace {

class Repartition final : public Shuffling {
 public:
  Repartition(const OperatorSetup& setup, const KeyedInput& input, const Own<Choosing>& choose,
              const Own<Transforming>& decode)
      : Shuffling(setup),
        input_(input),
        choose_(choose),
        turn_(setup.context.thread),
        out_(*this, decode) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    const Routing routing{node().threads_of(context().threads), context().txid, turn_};
    turn_ += chunk.size;
    targets_.resize(chunk.size);
    if (!walk(chunk, [&](Walk& walk) { choose_->choose(walk, routing, targets_.data()); })) return;
    auto target = targets_.begin();
    encode_each(input_, chunk, [&](std::string_view, std::string_view value, const Meta* meta) {
      const std::size_t chosen = *target++;
      if (chosen != kEveryTarget) return send_to(chosen, {}, meta, 0, value);
      for (std::size_t to = 0; to < routing.targets; ++to) send_to(to, {}, meta, 0, value);
    });
  }

  void finish() override {
    receive(Arrival::by_origin, [&](std::span<const Message> messages) {
      for (const Message& message : messages) {
        out_.begin_row({}).append(message.payload);
        out_.end_row(message.meta);
      }
    });
    out_.flush();
  }

 private:
  KeyedInput input_;
  Own<Choosing> choose_;
  std::size_t turn_;
  std::vector<std::size_t> targets_;
  Results out_;
};

std::uint32_t number_of(KeyIndex& groups, std::string_view key) {
  std::uint32_t number = 0;
  groups.number({&key, 1}, &number);
  return number;
}

bool has_share(const Plan& plan, std::size_t id, const Context& context) {
  const PlanNode& node = plan.nodes[id];
  if (node.shuffles || node.inputs.empty())
    return context.thread < node.threads_of(context.threads);
  return std::ranges::any_of(node.inputs,
                             [&](Outlet input) { return has_share(plan, input.node, context); });
}

class BatchAggregate final : public Shuffling {
 public:
  BatchAggregate(const OperatorSetup& setup, const KeyedInput& input,
                 const Own<Accumulators>& aggregator, bool grouped)
      : Shuffling(setup),
        input_(input),
        grouped_(grouped),
        totals_(this, aggregator, schema_picked_by(input.key)),
        combiner_(*this, aggregator, schema_picked_by(input.key),
                  [this](std::string_view bytes, std::string_view partial, const Meta* origin) {
                    const RowKey key = hashed(bytes);
                    send_to(owner(key.shard), key, origin, 0, partial);
                  }),
        out_(*this, aggregator->output()) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    if (!node().shuffles) return combiner_.add_and_keep(chunk, pick(*input_.key, chunk, keys_));
    if (!totals_.facts().merges) return send_by_key(input_, chunk);
    combiner_.add(chunk, pick(*input_.key, chunk, keys_));
  }

  void send() override {
    if (node().shuffles) combiner_.send();
  }

  void finish() override {
    if (!node().shuffles) return give(combiner_.accumulators(), 0);
    KeyIndex& groups = combiner_.groups();
    constexpr std::uint32_t kFirst = Aggregates::kPart + 1;
    const bool merges = totals_.facts().merges;
    receive(arrival_for(merges), [&](std::span<const Message> messages) {
      for (const Message& message : messages) {
        const std::size_t known = groups.size();
        const std::uint32_t number = number_of(groups, message.key.key);
        if (number == known) totals_.new_slot();
        totals_.focus(message.key.key, message.meta);
        totals_.step(merges ? Aggregates::Op::merge_partial : Aggregates::Op::add, kFirst + number,
                     message.payload);
      }
      totals_.run();
    });
    give(totals_.accumulators(), kFirst);
    totals_.free_slots();
  }

 private:
  /// Whether this thread must give a result even though it has no input for it. A batch that reads
  /// nothing gives none, or the job would never be idle.
  bool owes_empty_result() const {
    if (grouped_ || !context().has_input) return false;
    if (!node().shuffles) return has_share(plan(), node_id(), context());
    return context().thread == owner(hashed({}).shard);
  }

  /// The groups' states are in the slots from `first` on.
  void give(Accumulators& states, std::uint32_t first) {
    KeyIndex& groups = combiner_.groups();
    if (owes_empty_result()) number_of(groups, {});
    states.resize(first + groups.size());
    std::vector<Item<std::string_view>> keys;
    keys.reserve(groups.size());
    for (std::size_t at = 0; at < groups.size(); ++at) keys.push_back({&kNoOrigin, groups.key(at)});
    walk({keys.data(), keys.size()}, [&](Walk& walk) { states.give(walk, first, out_); });
    out_.flush();
    groups.clear();
    states.resize(0);
  }

  KeyedInput input_;
  bool grouped_;
  Aggregates totals_;
  Combiner combiner_;
  Pieces keys_;
  Output out_;
};

class Cogroup final : public Shuffling {
 public:
  Cogroup(const OperatorSetup& setup, std::vector<KeyedInput> inputs, bool grouped,
          const Own<Transforming>& decode)
      : Shuffling(setup), inputs_(std::move(inputs)), grouped_(grouped), out_(*this, decode) {}

  void push(std::size_t port, Chunk chunk) override {
    if (grouped_) return send_by_key(inputs_[port], chunk, port);
    encode_each(inputs_[port], chunk,
                [&](std::string_view, std::string_view value, const Meta* meta) {
                  send_to(context().thread, {}, meta, port, value);
                });
  }

  void finish() override {
    // By group, then by port.
    std::vector<std::vector<std::string_view>> sides;
    const auto sides_of = [&](std::string_view key) {
      const std::uint32_t number = number_of(groups_, key);
      sides.resize(groups_.size() * inputs_.size());
      return &sides[number * inputs_.size()];
    };
    receive(Arrival::by_origin, [&](std::span<const Message> messages) {
      for (const Message& message : messages) {
        sides_of(message.key.key)[message.port].push_back(message.payload);
      }
    });
    if (!grouped_ && context().has_input) sides_of({});
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      std::string& value = out_.begin_row(groups_.key(group));
      for (const auto& side : std::span(sides).subspan(group * inputs_.size(), inputs_.size())) {
        put_varint(value, side.size());
        for (const std::string_view one : side) value.append(one);
      }
      out_.end_row(kNoOrigin);
    }
    out_.flush();
    groups_.clear();
  }

 private:
  std::vector<KeyedInput> inputs_;
  bool grouped_;
  KeyIndex groups_;
  Results out_;
};

}  // namespace

PlanPoint add_repartition(const KeyedInput& input, const Label& label, const Own<Choosing>& choose,
                          const Own<Transforming>& decode) {
  return input.point.then(
      label, {.make = maker<Repartition>(input, choose, decode), .shuffles = true, .routes = true});
}

PlanPoint add_batch_aggregate(const KeyedInput& input, const Label& label,
                              const Own<Accumulators>& aggregator, bool shuffles, bool grouped) {
  // A function has one thread, and the size of what it shuffles is capped.
  const PlanPoint results =
      input.point.then(label, {.make = maker<BatchAggregate>(input, aggregator, grouped),
                               .shuffles = shuffles || input.point.node().function.has_value()});
  results.node().timed = false;
  results.node().summarises = true;
  return results;
}

PlanPoint add_cogroup(std::initializer_list<KeyedInput> inputs, const Label& label, bool grouped,
                      const Own<Transforming>& decode) {
  PlanNode node{.make = maker<Cogroup>(std::vector(inputs), grouped, decode), .shuffles = true};
  for (const KeyedInput& other : std::span(inputs).subspan(1)) {
    node.inputs.push_back(other.point.outlet);
  }
  const PlanPoint groups = inputs.begin()->point.then(label, std::move(node));
  groups.node().timed = false;
  return groups;
}

}  // namespace tine::detail
