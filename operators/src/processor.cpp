#include <fmt/core.h>

#include <deque>

#include "backlog.hpp"
#include "lateness.hpp"
#include "stamped_row.hpp"
#include "tine/detail/agenda.hpp"
#include "tine/detail/entries.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

struct EntriesMember {
  std::string name;
  /// Nothing for a list.
  std::optional<Schema> key;
  Schema value;
};

struct ObjectLayout final : ProcessorLayout {
  explicit ObjectLayout(const Processing& processor) { processor.describe(*this); }

  Schema& add_value(std::string_view name) override { return add_child(value, name); }

  void add_entries(std::string_view name, Describe key, Describe of_value) override {
    Schema size{.kind = Schema::Kind::integer, .field = std::string(name), .initial = encoded(0)};
    hidden.children.push_back(size);
    size.codec = key == nullptr ? "List" : "Map";
    value.children.push_back(std::move(size));
    collections.push_back({std::string(name),
                           key == nullptr ? std::nullopt : std::optional(described(key)),
                           described(of_value)});
  }

  void add_output(const ItemType& type) override { outputs.push_back(type); }

  Schema value{Schema::Kind::structure};
  Schema hidden{Schema::Kind::structure};
  std::vector<EntriesMember> collections;
  std::vector<ItemType> outputs;
};

/// Indexes in the plan. The agenda's two states follow the objects', and then the collections'.
struct ProcessorStates {
  std::size_t objects = 0;
  std::size_t backlog = 0;
  std::optional<std::size_t> set_aside;
};

class ProcessorKernel final : public Shuffling {
 public:
  ProcessorKernel(const OperatorSetup& setup, const KeyedInput& input,
                  const Own<Processing>& processor, const ProcessorStates& states,
                  const ProcessOptions& options)
      : Shuffling(setup),
        input_(input),
        processor_(processor),
        layout_(*processor),
        options_(options),
        key_(setup.plan.states[states.objects].spec.key),
        rows_(context().rows(states.objects)),
        agenda_(key_, context().rows(states.objects + 1), context().rows(states.objects + 2),
                states.set_aside ? &context().rows(*states.set_aside) : nullptr, node().timed),
        backlog_(*this, states.backlog, {&input_, 1}, !options.event_time_order),
        entries_(layout_.collections.size()) {
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      entry_rows_.push_back(&context().rows(states.objects + 3 + at));
    }
    for (const ItemType& type : layout_.outputs) {
      const std::size_t output = outputs_.empty() ? 0 : kFirstSideOutput + outputs_.size() - 1;
      output_list_.push_back(&outputs_.emplace_back(*this, type, output));
    }
    processor_->write(std::nullopt, untouched_);
  }

  void push(std::size_t /*port*/, Chunk chunk) override {
    if (!options_.event_time_order) return send_by_key(input_, chunk);
    Lateness(*this, options_.grace, 1).sift(chunk, [&](Chunk on_time) {
      send_by_key(input_, on_time);
    });
  }

  /// Whatever is left for a later batch blocks the backlog, so that nothing overtakes it.
  void finish() override {
    // The end of input runs what is pending. But time does not go on, so no timer may set itself
    // again for ever, and no key expires that was not due to.
    horizon_ = context().closing ? shifted(context().latest_time(node_id()), Duration(1)) : kNotDue;
    backlog_.begin();
    erasing_.emplace(backlog_.new_budget());
    backlog_.drain_first([&](const Message& message, std::string& /*resume*/) {
      return start_over(object_of(rows_.load(message.key.key, message.key.shard)));
    });
    if (!run_due(true, true)) backlog_.block();
    take_records();
    if (node().timed && restore_expiries()) run_due(false);
    run_due(true);
    for (Output& output : outputs_) output.flush();
    write_objects();
  }

 private:
  /// A slot of the processor.
  struct Object {
    Row* row;
    std::string prefix;
  };

  void take_records() {
    Budget budget = backlog_.new_budget();
    backlog_.drain(budget, [&](const Message& message, std::string& /*resume*/) {
      take_record(message);
      return true;
    });
    const auto take_all = [&](std::span<const Message> messages) {
      if (options_.event_time_order) prefetch_owners(agenda_.rows(false), key_, messages);
      for (const Message& message : messages) {
        if (backlog_.is_blocked()) {
          backlog_.park(message);
        } else {
          guarded(message.meta, [&] { take_record(message); });
        }
      }
    };
    if (options_.event_time_order) return receive(Arrival::by_origin, take_all);
    receive_with_rows(
        Arrival::by_origin, rows_,
        [&](std::span<const Message> messages, auto /*now_cached*/) { take_all(messages); });
  }

  void take_record(const Message& message) {
    if (options_.event_time_order) {
      agenda_.focus(key_as_prefix(key_, message.key.key), message.key.shard);
      return agenda_.hold_record(message.meta, message.payload, Lateness::end_of(message.meta),
                                 context().has_new_stamp(message.meta));
    }
    Row* row = nullptr;
    rows_.load({&message.key, 1}, &row);
    on_record(object_of(*row), message.payload, message.meta, Time::min());
  }

  std::size_t object_of(Row& row) {
    if (row.note == 0) {
      const std::string_view stored = row.value();
      processor_->open(row.key(), row.exists() ? &stored : nullptr);
      objects_.push_back({&row, key_as_prefix(key_, row.key())});
      row.note = static_cast<std::uint32_t>(objects_.size());
      bind_entries(row.note - 1);
    }
    return row.note - 1;
  }

  void bind_entries(std::size_t slot) {
    if (entries_.empty()) return;
    processor_->find_entries(slot, entries_.data());
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      entries_[at]->bind(*entry_rows_[at], objects_[slot].prefix, objects_[slot].row->shard(),
                         !layout_.collections[at].key);
    }
  }

  /// Returns false if the object has more entries than this batch may erase.
  bool start_over(std::size_t slot) {
    if (!entries_.empty()) processor_->find_entries(slot, entries_.data());
    for (Entries* const entries : entries_) {
      for (entries->erase_some(); entries->size > 0;) {
        if (erasing_->is_spent()) return false;
        for (std::size_t rows = entries->erase_some(); rows > 0; --rows) {
          erasing_->spend(objects_[slot].prefix.size());
        }
      }
    }
    processor_->start_over(slot);
    bind_entries(slot);
    return true;
  }

  /// The agenda must be focused on it.
  void forget(std::size_t slot) {
    agenda_.forget();
    const Row& row = *objects_[slot].row;
    if (!start_over(slot)) backlog_.park_first({.key = row.key(), .shard = row.shard()});
  }

  void on_record(std::size_t slot, std::string_view value, const Meta& meta, Time not_before) {
    const Time time = node().timed ? meta.time : context().now;
    agenda_.focus(objects_[slot].prefix, objects_[slot].row->shard(), not_before);
    if (options_.expire_after) agenda_.expire_at(shifted(time, *options_.expire_after));
    ProcessorCall call{time, context().now, agenda_, output_list_.data(), meta};
    processor_->on_record(slot, value, call);
    if (call.forgets) forget(slot);
  }

  void on_timer(std::size_t slot, const Agenda::Event& event, bool by_clock, bool early) {
    Meta meta{.rank = rank_of(event.row_key), .early = early};
    if (node().timed) {
      meta.time = by_clock ? time_of_clock_timers() : shifted(event.due, Duration(-1));
    }
    ProcessorCall call{decoded<Time>(event.value), context().now, agenda_, output_list_.data(),
                       meta};
    check_wanted();
    processor_->on_timer(slot, event.rest(), by_clock, call);
    if (call.forgets) forget(slot);
  }

  /// Returns whether nothing is left to do.
  bool run_due(bool by_clock, bool early = false) {
    RowCache& rows = agenda_.rows(by_clock);
    DueRows due = by_clock ? DueRows::by_clock(*this, rows, context().now)
                           : DueRows::by_watermark(*this, rows, options_.grace);
    if (early) due.budget = backlog_.new_budget();
    while (Row* const row = backlog_.is_blocked() ? nullptr : due.next()) {
      run(agenda_.take(rows, *row), by_clock, early);
    }
    return !backlog_.is_blocked() && due.finish();
  }

  void run(const Agenda::Event& event, bool by_clock, bool early) {
    const Time horizon = by_clock ? kNotDue : horizon_;
    agenda_.focus(event.prefix(), event.shard, by_clock ? Time::min() : event.due, horizon);
    if (event.kind() == Agenda::Kind::expiry && event.due > horizon) {
      return agenda_.set_expiry_aside(event.due);
    }
    if (horizon != kNotDue) {
      const Time reached = std::min(event.due, horizon);
      context().closed(node_id(), shifted(reached, Duration(-1)), shifted(reached, options_.grace));
    }
    const std::size_t slot = object_of(rows_.load(event.key, event.shard));
    if (event.kind() == Agenda::Kind::expiry) return forget(slot);
    if (event.kind() == Agenda::Kind::timer) return on_timer(slot, event, by_clock, early);

    // For its own key, a record past the horizon does show that the time has come.
    if (event.due > horizon && agenda_.has_expiry_aside()) forget(slot);
    const Agenda::HeldRecord held = Agenda::held_record(event);
    if (backlog_.is_blocked()) {
      RowCache& rows = agenda_.rows(false);
      return rows.put(rows.load(event.row_key, event.shard), event.value, event.due);
    }
    if (diverts_held(held.origin, input_.value, held.payload)) return;
    guarded(held.origin, [&] { on_record(slot, held.payload, held.origin, event.due); });
  }

  /// Once the input goes on after its end. Returns whether none is left aside.
  bool restore_expiries() {
    RowCache* const aside = agenda_.rows_set_aside();
    if (aside == nullptr || context().closing) return true;
    DueRows due = DueRows::by_clock(*this, *aside, kNotDue);
    while (Row* const row = due.next()) {
      const Agenda::Event event = agenda_.take(*aside, *row);
      agenda_.focus(event.prefix(), event.shard);
      agenda_.expire_at(event.due);
    }
    return due.finish();
  }

  /// What they emit is as early as it can be without being late.
  Time time_of_clock_timers() const {
    const Time before = context().watermark_before(node_id());
    if (before != Time::min()) return shifted(before, -options_.grace);
    const Time latest = context().latest_time(node_id());
    return latest != Time::min() ? latest : context().now;
  }

  void write_objects() {
    for (std::size_t slot = 0; slot < objects_.size(); ++slot) {
      Row& row = *objects_[slot].row;
      row.note = 0;
      clear_scratch(value_);
      processor_->write(slot, value_);
      if (value_ == untouched_) {
        rows_.erase(row);
      } else if (!row.exists() || row.value() != value_) {
        rows_.put(row, value_);
      }
    }
    objects_.clear();
    processor_->close_all();
  }

  KeyedInput input_;
  Own<Processing> processor_;
  ObjectLayout layout_;
  ProcessOptions options_;
  const Schema& key_;
  RowCache& rows_;
  Agenda agenda_;
  Backlog backlog_;
  std::vector<RowCache*> entry_rows_;
  std::vector<Entries*> entries_;
  std::deque<Output> outputs_;
  std::vector<Output*> output_list_;
  std::vector<Object> objects_;
  /// For the long lists and maps of keys that are forgotten.
  std::optional<Budget> erasing_;
  /// While closing, just after the latest event time.
  Time horizon_ = kNotDue;
  /// The prototype's bytes.
  std::string untouched_;
  std::string value_;
};

void add_collection_state(const PlanPoint& input, const std::string& owner, const Schema& key,
                          const EntriesMember& collection) {
  const Schema inner = collection.key.value_or(schema_of<std::int64_t>());
  input.add_state({{.name = owner + "/" + collection.name,
                    .kind = collection.key ? "map" : "list",
                    .key = {.kind = Schema::Kind::tuple, .children = {key, inner}},
                    .value = collection.value,
                    .internal = true},
                   collection.key.has_value()});
}

}  // namespace

PlanPoint add_processor(const KeyedInput& input, const Label& label,
                        const Own<Processing>& processor, const ProcessOptions& options) {
  const PlanPoint& point = input.point;
  if (options.event_time_order) point.require_event_time(label);
  require(is_span(options.grace) && options.expire_after.value_or(Duration(1)) > Duration(0), label,
          "grace must be from zero to 1,000 years, and expire_after above zero");
  const bool timed = point.node().timed;
  const std::string name(label.name);
  const Schema key = schema_picked_by(input.key);
  const ObjectLayout layout(*processor);
  StateSpec objects{.name = name,
                    .kind = "processor",
                    .definition = fmt::format("{}{}",
                                              !timed                     ? "without event time"
                                              : options.event_time_order ? "in event-time order"
                                                                         : "in order of arrival",
                                              options.expire_after ? ", with expiry" : ""),
                    .key = key,
                    .value = layout.value,
                    .hidden = layout.hidden,
                    .has_event_time = timed};
  ProcessorStates states{
      point.add_state({.spec = std::move(objects), .expires = options.expire_after.has_value()})};
  add_agenda_state(point, name + "/(event time)", key,
                   options.event_time_order ? schema_picked_by(input.value) : Schema());
  add_agenda_state(point, name + "/(clock)", key, {});
  for (const EntriesMember& one : layout.collections) add_collection_state(point, name, key, one);
  states.backlog = add_backlog_state(name, {&input, 1});
  if (timed && options.expire_after) {
    states.set_aside = point.plan->states.size();
    add_agenda_state(point, name + "/(set aside)", key, {});
  }
  return point.then(label, {.make = maker<ProcessorKernel>(input, processor, states, options),
                            .shuffles = true,
                            .order = options.event_time_order ? PlanNode::Order::is_ignored
                                                              : PlanNode::Order::matters,
                            .state = states.objects,
                            .drops_late = options.drop_late,
                            .holds_back = options.grace});
}

}  // namespace tine::detail
