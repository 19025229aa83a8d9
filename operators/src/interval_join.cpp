#include <fmt/core.h>

#include <array>

#include "backlog.hpp"
#include "bad_rows.hpp"
#include "lateness.hpp"
#include "results.hpp"
#include "stamped_row.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

/// Keeps each record until the watermark rules out another match. A row's key is the join key, the
/// side and the stamp; its value is whether it has matched, then the record.
class IntervalJoin final : public Shuffling {
 public:
  IntervalJoin(const OperatorSetup& setup, std::vector<KeyedInput> sides, std::size_t state,
               Join join, const IntervalOptions& options, const Own<Transforming>& decode,
               const Own<Matching>& matching)
      : Shuffling(setup),
        sides_(std::move(sides)),
        key_(setup.plan.states[state].spec.key),
        rows_(setup.context.rows(state)),
        backlog_(*this, state + 1, sides_),
        join_(join),
        options_(options),
        matching_(matching),
        out_(*this, decode) {
    rows_.set_family_tail(kStampedBytes);
    rows_.set_owner(key_);
  }

  void push(std::size_t port, Chunk chunk) override {
    Lateness(*this, options_.grace, 1 + port).sift(chunk, [&](Chunk on_time) {
      send_by_key(sides_[port], on_time, port);
    });
  }

  void finish() override {
    backlog_.serve_all(std::bind_front(&IntervalJoin::match, this),
                       [&](auto messages) { prefetch_owners(rows_, key_, messages); });
    if (!backlog_.is_blocked()) expire();
    out_.flush();
  }

 private:
  using Side = std::optional<std::string_view>;

  /// Time alone stops a record only after so many matches, since batches are sized by their time.
  static constexpr std::size_t kMatchesInAnyTime = 256;

  /// Returns false, with the key of the next match in `resume`, if it has stopped.
  bool match(const Message& message, std::string& resume, Budget& budget) {
    const bool is_left = message.port == 0;
    const Time time = message.meta.time;
    const Time first = is_left ? time + options_.from : time - options_.to;
    const Time last = is_left ? time + options_.to : time - options_.from;
    const Shard shard = message.key.shard;
    const std::string prefix = key_as_prefix(key_, message.key.key);
    const std::string others = prefix + static_cast<char>(is_left);
    Row& own = new_stamped_row(rows_, prefix + static_cast<char>(!is_left),
                               stamp_of(message.meta, context().txid), shard,
                               context().has_new_stamp(message.meta));
    const bool has_begun = !resume.empty();
    std::size_t matches = 0;
    const auto pair_with = [&](Row& other) {
      const std::string_view stored = other.value().substr(1);
      const auto [left, right] =
          is_left ? std::pair(message.payload, stored) : std::pair(stored, message.payload);
      // It stops only after a match, so that having begun says that it has one.
      if (matches > 0 && (matches < kMatchesInAnyTime ? budget.is_full() : budget.is_spent())) {
        resume = other.key();
        return false;
      }
      if (!pair_matches(*this, matching_, left, right, true)) return true;
      ++matches;
      budget.spend(left.size() + right.size());
      Meta meta = message.meta;
      meta.time = std::max(time, decoded_key<Time>(other.key().substr(others.size())));
      meta.watermark = Time::min();
      meta.early = false;
      meta.rank = (rank_of(own.key()) + rank_of(other.key())) | 1;
      give(message.key.key, left, right, meta);
      if (join_ != Join::inner && other.value().front() == 0) {
        rows_.put(other, '\1' + std::string(stored), other.due());
      }
      return true;
    };
    if (!rows_.scan({shard, has_begun ? resume : others + encoded_key(first),
                     others + encoded_key(last + Duration(1)), prefix_end(others), others},
                    pair_with)) {
      return false;
    }
    // A row is also what makes the next stamp unique, so it is kept at least until its own time.
    rows_.put(own, static_cast<char>(has_begun || matches > 0) + std::string(message.payload),
              std::max(last, time) + options_.grace + Duration(1));
    return true;
  }

  void expire() {
    // A row that is due may have matched the records of this long before.
    const Duration reach =
        2 * std::max(abs(options_.from), abs(options_.to)) + options_.grace + Duration(1);
    DueRows due = DueRows::by_watermark(*this, rows_, Duration(0));
    while (Row* const row = due.next()) {
      if (context().closing) context().closed(node_id(), row->due() - reach, row->due());
      if (join_ != Join::inner && row->value().front() == 0) give_unmatched(*row);
      rows_.erase(*row);
    }
    due.finish();
  }

  void give_unmatched(const Row& row) {
    ByteReader in(row.key());
    const std::string key = read_key_prefix(key_, in);
    const bool is_left = in.byte() == 0;
    if (is_left ? !keeps_left(join_) : !keeps_right(join_)) return;
    const Side stored = row.value().substr(1);
    give(key, is_left ? stored : Side(), is_left ? Side() : stored,
         {.time = decoded_key<Time>(in.rest()), .rank = rank_of(row.key())});
  }

  void give(std::string_view key, const Side& left, const Side& right, const Meta& meta) {
    std::string& value = out_.begin_row(key);
    for (const auto& [side, may_lack] :
         {std::pair(left, keeps_right(join_)), std::pair(right, keeps_left(join_))}) {
      if (may_lack) put_primitive(value, side.has_value());
      if (side) value.append(*side);
    }
    out_.end_row(meta);
  }

  std::vector<KeyedInput> sides_;
  const Schema& key_;
  RowCache& rows_;
  Backlog backlog_;
  Join join_;
  IntervalOptions options_;
  Own<Matching> matching_;
  Results out_;
};

}  // namespace

PlanPoint add_interval_join(const KeyedInput& left, const KeyedInput& right, const Label& label,
                            Join join, const IntervalOptions& options,
                            const Own<Transforming>& decode, const Own<Matching>& matching) {
  left.point.require_event_time(label);
  right.point.require_event_time(label);
  require(options.from <= options.to, label, "`from` must not be after `to`");
  require(options.from >= -kLongestSpan && options.to <= kLongestSpan && is_span(options.grace),
          label, "grace cannot be negative, and no bound may be over 1,000 years");
  constexpr std::array kJoins{"inner", "left", "right", "full"};
  const auto side = [](const char* field, const KeyedInput& input) {
    return Schema{Schema::Kind::tuple, field, {schema_of<bool>(), schema_picked_by(input.value)}};
  };
  StateSpec spec{
      .name = std::string(label.name),
      .kind = "interval join",
      .definition = fmt::format("{} join from {} ms to {} ms, grace {} ms",
                                kJoins.at(static_cast<std::size_t>(join)), options.from.count(),
                                options.to.count(), options.grace.count()),
      .key = schema_picked_by(left.key),
      .hidden = {.kind = Schema::Kind::structure,
                 .children = {side("left", left), side("right", right)}},
      .internal = true,
      .tagged = true,
      .notes_matches = join != Join::inner};
  const std::size_t state =
      left.point.add_state({.spec = std::move(spec),
                            .ordered = true,
                            .kept_for = {std::max(options.to, Duration(0)) + options.grace,
                                         std::max(-options.from, Duration(0)) + options.grace}});
  const std::vector<KeyedInput> sides{left, right};
  add_backlog_state(label.name, sides);
  return left.point.then(
      label, {.inputs = {right.point.outlet},
              .make = maker<IntervalJoin>(sides, state, join, options, decode, matching),
              .shuffles = true,
              .order = PlanNode::Order::passes_on,
              .state = state,
              .drops_late = options.drop_late,
              .holds_back = options.grace + std::max({options.to, -options.from, Duration(0)})});
}

}  // namespace tine::detail
