// Reads a database's change events, and gives them their times and keys.
#include "mirror.hpp"
#include "tine/detail/operator.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

class ChangeFormatting final : public Implementing<ChangeFormatting, SourceFormatting> {
 public:
  explicit ChangeFormatting(const ChangeDecoder& decoder) : decoder_(decoder) {}

  void configure(SourceOptions& options) const override { decoder_.configure(options); }
  ItemType output() const override { return item_type<ChangeEvent>(); }
  void decode(Walk& walk, const Partition& /*from*/, Output& out) override {
    do {
      const auto& [meta, record] = walk.item<const RawRecord*>();
      if (record->fault != nullptr) throw Error(record->fault);
      for (ChangeEvent& event : decoder_.decode(*record)) {
        out.add<ChangeEvent>(std::move(event), meta);
      }
    } while (walk.next());
  }

 private:
  ChangeDecoder decoder_;
};

/// Only an event with a row has an event time. Another's commit may be far ahead of the rows'
/// times.
class RowPresence final : public Implementing<RowPresence, Judging<bool>> {
 public:
  explicit RowPresence(bool wanted) : wanted_(wanted) {}

  void judge(Walk& walk, bool* answers) override {
    do {
      answers[walk.at] = walk.item<ChangeEvent>().value.has_row() == wanted_;
    } while (walk.next());
  }

 private:
  bool wanted_;
};

class ChangeTimes final : public Implementing<ChangeTimes, Judging<Time>> {
 public:
  explicit ChangeTimes(const Own<Judging<Time>>& row_time) : row_time_(row_time) {}

  void judge(Walk& walk, Time* answers) override {
    do {
      const auto& [meta, event] = walk.item<ChangeEvent>();
      Time& time = answers[walk.at] = floor<Duration>(event.committed);
      Item<EncodedRow> row{meta, {{}, event.row}};
      if (row_time_) walk_alone({&row, 1}, [&](Walk& one) { row_time_->judge(one, &time); });
    } while (walk.next());
  }

 private:
  Own<Judging<Time>> row_time_;
};

class ChangeKeys final : public Implementing<ChangeKeys, Picking> {
 public:
  explicit ChangeKeys(Schema key) : key_(std::move(key)) {}

  void describe(Schema& schema) const override { schema = key_; }
  void pick(Walk& walk, Pieces& out) override {
    do {
      const ChangeEvent& event = walk.item<ChangeEvent>().value;
      ByteReader in(event.key);
      if (event.op != ChangeEvent::Op::truncate) put_value_as_key(key_, in, out.bytes());
      out.end_piece();
    } while (walk.next());
  }

 private:
  Schema key_;
};

class ChangeValues final : public Implementing<ChangeValues, Picking> {
 public:
  explicit ChangeValues(const Schema& row) : row_type_(to_string(row)) {}

  /// A backlog's messages are for one type of row.
  void describe(Schema& schema) const override {
    describe_type<SentChange>(schema);
    schema.children.back() = {.kind = ValueKind::opaque, .field = "row", .codec = row_type_};
  }
  void pick(Walk& walk, Pieces& out) override {
    do {
      const ChangeEvent& event = walk.item<ChangeEvent>().value;
      encode_value(
          SentChange{event.op, event.committed, event.sequence, event.unavailable, event.row},
          out.bytes());
      out.end_piece();
    } while (walk.next());
  }

 private:
  std::string row_type_;
};

}  // namespace

MirrorPoint add_mirror(Plan& plan, const Label& label, const ChangeDecoder& decoder,
                       const Schema& key, const Schema& row,
                       const std::optional<EventTimeOptions>& time,
                       const Own<Judging<Time>>& row_time) {
  const PlanPoint events =
      add_source(plan, {"source", label.here, label.name}, new ChangeFormatting(decoder), true);
  const auto keyed = [&](const PlanPoint& point) {
    return KeyedInput{point, new ChangeKeys(key), new ChangeValues(row)};
  };
  if (!time) return add_mirror_table({keyed(events)}, label, row, false);
  const PlanPoint rows = add_filter(events, {"rows", label.here}, new RowPresence(true), false);
  const PlanPoint timed =
      add_event_time(rows, {"event_time", label.here}, new ChangeTimes(row_time), *time);
  const PlanPoint others =
      add_filter(events, {"deletes", label.here}, new RowPresence(false), false);
  return add_mirror_table({keyed(timed), keyed(others)}, label, row, static_cast<bool>(row_time));
}

}  // namespace tine::detail
