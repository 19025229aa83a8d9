#include "tine/detail/agenda.hpp"

#include "stamped_row.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {

Agenda::Agenda(const Schema& key, RowCache& by_event_time, RowCache& by_clock, RowCache* set_aside,
               bool timed)
    : key_(key),
      by_event_time_(by_event_time),
      by_clock_(by_clock),
      set_aside_(set_aside),
      timed_(timed) {
  by_event_time_.set_owner(key_);
  by_clock_.set_owner(key_);
}

void Agenda::focus(std::string_view prefix, Shard shard, Time not_before, Time not_after) {
  not_after_ = not_after;
  prefix_ = prefix;
  shard_ = shard;
  not_before_ = not_before;
}

std::string Agenda::key(Kind kind, std::string_view rest) const {
  return (prefix_ + static_cast<char>(kind)).append(rest);
}

void Agenda::set_timer(std::string_view name, Time at, bool by_clock) {
  if (!by_clock && !timed_) {
    throw Error(
        "set_timer needs a stream with event time; call event_time, or use set_clock_timer");
  }
  RowCache& rows = by_clock ? by_clock_ : by_event_time_;
  Row& row = rows.load(key(Kind::timer, name), shard_);
  const Time due = std::max({at, by_clock ? Time::min() : not_before_, Time::min() + Duration(2)});
  if (due == kNotDue || (!by_clock && due > not_after_)) {
    rows.erase(row);
  } else {
    rows.put(row, encoded(at), due);
  }
}

void Agenda::cancel_timer(std::string_view name) {
  for (RowCache* rows : {&by_event_time_, &by_clock_}) {
    rows->erase(rows->load(key(Kind::timer, name), shard_));
  }
}

void Agenda::expire_at(Time at) {
  RowCache& rows = timed_ ? by_event_time_ : by_clock_;
  Row& row = rows.load(key(Kind::expiry), shard_);
  if (!row.exists() || row.due() < at) rows.put(row, {}, at);
}

void Agenda::hold_record(const Meta& meta, std::string_view payload, Time due, bool is_new) {
  Row& row = new_stamped_row(by_event_time_, key(Kind::record), stamp_of(meta, 0), shard_, is_new);
  by_event_time_.put(row, encoded(std::tuple(meta.partition, meta.offset)).append(payload), due);
}

Agenda::HeldRecord Agenda::held_record(const Event& event) {
  const auto [time, partition, offset] = decoded_key<Stamp>(event.rest());
  ByteReader value(event.value);
  Meta origin{.time = Time(Duration(time)), .recalled = true};
  decode_value(value, origin.partition);
  decode_value(value, origin.offset);
  if (partition == kNoPartition) origin.rank = static_cast<std::uint32_t>(offset);
  return {origin, value.rest()};
}

void Agenda::forget() {
  for (RowCache* rows : {&by_event_time_, &by_clock_, set_aside_}) {
    if (rows == nullptr) continue;
    rows->scan({shard_, key(Kind::timer), prefix_end(prefix_)}, [&](Row& row) {
      rows->erase(row);
      return true;
    });
  }
}

void Agenda::set_expiry_aside(Time at) {
  Row& row = set_aside_->load(key(Kind::expiry), shard_);
  if (!row.exists() || row.due() < at) set_aside_->put(row, {}, at);
}

bool Agenda::has_expiry_aside() {
  return set_aside_ != nullptr && set_aside_->load(key(Kind::expiry), shard_).exists();
}

Agenda::Event Agenda::take(RowCache& rows, Row& row) const {
  Event event{std::string(row.key()), std::string(row.value()), row.due(), row.shard()};
  ByteReader in(row.key());
  event.key = read_key_prefix(key_, in);
  event.prefix_size = row.key().size() - in.rest().size();
  in.byte();
  rows.erase(row);
  return event;
}

void add_agenda_state(const PlanPoint& input, const std::string& name, const Schema& key,
                      const Schema& record) {
  // In the order of Agenda::Kind.
  const std::vector<Schema> rows{{Schema::Kind::tuple,
                                  "record",
                                  {schema_of<std::uint32_t>(), schema_of<std::int64_t>(), record}},
                                 {Schema::Kind::time, "timer"},
                                 {Schema::Kind::nothing, "expiry"}};
  input.add_state({{.name = name,
                    .kind = "agenda",
                    .key = key,
                    .hidden = {.kind = Schema::Kind::structure, .children = rows},
                    .internal = true,
                    .tagged = true},
                   true});
}

void set_timer(Agenda& agenda, std::string_view name, Time at, bool by_clock) {
  agenda.set_timer(name, at, by_clock);
}

void cancel_timer(Agenda& agenda, std::string_view name) { agenda.cancel_timer(name); }

}  // namespace tine::detail
