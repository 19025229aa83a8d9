#include "backlog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tine/detail/key_codec.hpp"

// A row's key is a txid, a number and its shard. It is due at that txid, or at 0 if it comes first.
// Its value is a Parked, as text.
namespace tine::detail {
namespace {

constexpr Time kFirstPlace{};

struct Parked {
  std::string_view key;
  std::string_view payload;
  std::string_view resume;
  std::uint8_t port = 0;
  Time time;
  Time watermark;
  std::uint32_t partition = 0;
  std::int64_t offset = 0;
  std::uint32_t rank = 0;
  bool early = false;
  bool recalled = false;

  BOOST_DESCRIBE_CLASS(Parked, (),
                       (key, payload, resume, port, time, watermark, partition, offset, rank, early,
                        recalled),
                       (), ())
};

std::string parked_bytes(const Message& message, std::string_view resume) {
  const Meta& meta = message.meta;
  return encoded(encoded(Parked{message.key.key, message.payload, resume, message.port, meta.time,
                                meta.watermark, meta.partition, meta.offset, meta.rank, meta.early,
                                meta.recalled}));
}

Message message_of(const Parked& parked, Shard shard) {
  return {{parked.key, stable_hash(parked.key), shard},
          {parked.time, parked.watermark, parked.offset, parked.partition, parked.rank,
           parked.early, parked.recalled},
          parked.payload,
          parked.port};
}

bool order_matters_after(const Plan& plan, std::size_t node) {
  std::set<std::size_t> carrying{node};
  for (std::size_t later = node + 1; later < plan.nodes.size(); ++later) {
    const PlanNode& next = plan.nodes[later];
    if (std::ranges::none_of(next.inputs,
                             [&](const Outlet& in) { return carrying.contains(in.node); }))
      continue;
    if (!next.shuffles || next.order == PlanNode::Order::passes_on) {
      carrying.insert(later);
    } else if (next.order == PlanNode::Order::matters) {
      return true;
    }
  }
  return false;
}

}  // namespace

Backlog::Backlog(Shuffling& owner, std::size_t state, std::span<const KeyedInput> inputs,
                 bool keeps_order)
    : owner_(owner),
      state_(state),
      rows_(owner.context().rows(state)),
      inputs_(inputs),
      must_keep_pace_(keeps_order && owner.context().threads > 1 &&
                      order_matters_after(owner.plan(), owner.node_id())) {}

Budget Backlog::new_budget() const {
  return must_keep_pace_ ? Budget::endless(owner_.context()) : Budget(owner_.context());
}

void Backlog::block() {
  if (!std::exchange(is_blocked_, true)) owner_.context().leave_backlog(owner_.node_id(), state_);
}

bool Backlog::drain(Budget& budget, const Serve& serve) {
  return drain(kNotDue - Duration(1), budget, serve);
}

bool Backlog::drain_first(const Serve& serve) {
  Budget endless = Budget::endless(owner_.context());
  return drain(kFirstPlace, endless, serve);
}

bool Backlog::drain(Time through, Budget& budget, const Serve& serve) {
  while (Row* const row = is_blocked() ? nullptr : rows_.next_due(through)) {
    if (budget.is_spent()) {
      block();
      break;
    }
    const auto parked = decoded<Parked>(decoded<std::string_view>(row->value()));
    if (parked.port >= inputs_.size()) throw_damaged("a message in a backlog names no input");
    const Message message = message_of(parked, row->shard());
    std::string resume(parked.resume);
    bool is_served = true;
    const KeyedInput& input = inputs_[message.port];
    if (!owner_.diverts_held(message.meta, input.value, message.payload, !resume.empty()))
      owner_.guarded(message.meta, [&] { is_served = serve(message, resume); });
    budget.spend(row->value().size());
    if (is_served) {
      rows_.erase(*row);
    } else {
      rows_.put(*row, parked_bytes(message, resume), row->due());
      block();
    }
  }
  return !is_blocked();
}

void Backlog::serve_all(const std::function<bool(const Message&, std::string&, Budget&)>& serve,
                        const std::function<void(std::span<const Message>)>& prepare) {
  Budget budget = new_budget();
  const Serve within_budget = [&](const Message& message, std::string& resume) {
    return !budget.is_full() && serve(message, resume, budget);
  };
  begin();
  drain(budget, within_budget);
  owner_.receive(Shuffling::Arrival::by_origin, [&](std::span<const Message> messages) {
    if (prepare) prepare(messages);
    for (const Message& message : messages) offer(message, within_budget);
  });
}

void Backlog::offer(const Message& message, const Serve& serve) {
  std::string resume;
  bool is_served = false;
  if (!is_blocked()) owner_.guarded(message.meta, [&] { is_served = serve(message, resume); });
  if (!is_served) park(message, resume);
}

void Backlog::park(const Message& message, std::string_view resume) {
  put(message, resume, Time(Duration(static_cast<std::int64_t>(owner_.context().txid))));
}

void Backlog::park_first(const RowKey& key) { put({key}, {}, kFirstPlace); }

void Backlog::put(const Message& message, std::string_view resume, Time place) {
  const Shard shard = message.key.shard;
  const std::string key = encoded_key(std::tuple(owner_.context().txid, parked_++, shard));
  rows_.put(rows_.load_absent(key, shard), parked_bytes(message, resume), place);
  block();
}

std::size_t add_backlog_state(std::string_view owner, std::span<const KeyedInput> inputs) {
  Plan& plan = *inputs.front().point.plan;
  const auto others = std::ranges::count_if(plan.states, [&](const PlanState& state) {
    return state.spec.kind == kBacklogKind && state.spec.owner() == owner;
  });
  std::string types;
  for (const KeyedInput& input : inputs) {
    types += to_string(schema_picked_by(input.key)) + to_string(schema_picked_by(input.value));
  }
  return plan.add_state(
      {.spec = {.name = fmt::format("{}/(backlog {})", owner, others + 1),
                .kind = std::string(kBacklogKind),
                .key = schema_of<std::tuple<std::uint64_t, std::uint64_t, Shard>>(),
                .hidden = schema_of<std::string>(),
                .internal = true},
       .ordered = true,
       .backlog_types = stable_hash(types)});
}

}  // namespace tine::detail
