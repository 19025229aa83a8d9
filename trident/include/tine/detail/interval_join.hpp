#pragma once

#include "tine/detail/aggregation.hpp"
#include "tine/detail/due_rows.hpp"
#include "tine/detail/shuffle.hpp"
#include "tine/options.hpp"

namespace tine::detail {

/// The row of `prefix`, `stamp` and the first number that is not taken. Values that one record gave
/// share a stamp.
Row& new_stamped_row(RowCache& rows, std::string prefix, const Stamp& stamp, Shard shard);

/// Keeps each record until the watermark rules out another match. A row's key is the join key, the
/// side and the stamp; its value is whether it has matched, then the record. Outputs 1 and 2 carry
/// the late records of each side.
template <Join kJoin, class L, class LeftKey, class R, class RightKey>
class IntervalJoin final : public Shuffling {
  using K = KeyOf<LeftKey, L>;

 public:
  using Out = JoinResult<kJoin, K, Owned<L>, Owned<R>>;

  IntervalJoin(const OperatorSetup& setup, LeftKey left_key, RightKey right_key, std::size_t state,
               IntervalOptions options)
      : Shuffling(setup),
        left_key_(std::move(left_key)),
        right_key_(std::move(right_key)),
        rows_(setup.context.rows(state)),
        options_(options) {
    require_owned<Out>();
    store_payloads();
  }

  void push(std::size_t port, const void* items, std::size_t count) override {
    if (port == 0) {
      send_on_time(chunk<L>(items, count), left_key_, port, options_.grace, 1);
    } else {
      send_on_time(chunk<R>(items, count), right_key_, port, options_.grace, 2);
    }
  }

  void finish() override {
    receive(true, [&](std::span<const Message> messages) {
      for (const Message& message : messages) guarded(message.meta, [&] { match(message); });
    });
    DueRows due = DueRows::by_watermark(context(), node_id(), rows_, Duration(0));
    while (Row* const row = due.next()) {
      if (context().closing) context().closed(node_id(), row->due() - reach(), row->due());
      if (kJoin != Join::inner && row->value().front() == 0) emit_unmatched(*row);
      rows_.erase(*row);
    }
    out_.flush();
  }

 private:
  /// A row that is due then may have matched the records of this long before.
  Duration reach() const {
    return 2 * std::max(abs(options_.from), abs(options_.to)) + options_.grace + Duration(1);
  }

  void match(const Message& message) {
    const bool is_left = message.port == 0;
    const Time time = message.meta.time;
    const Time first = is_left ? time + options_.from : time - options_.to;
    const Time last = is_left ? time + options_.to : time - options_.from;
    const K key = decoded_key<K>(message.key.key);
    const std::string prefix = encoded_key(key, false);
    const std::string others = prefix + static_cast<char>(is_left);

    Row& own = new_stamped_row(rows_, prefix + static_cast<char>(!is_left),
                               stamp_of(message.meta, context().txid), message.key.shard);
    const std::vector<Row*> matches = rows_.range(message.key.shard, others + encoded_key(first),
                                                  others + encoded_key(last + Duration(1)));
    for (Row* const other : matches) {
      const std::string_view stored = other->value().substr(1);
      Meta meta = message.meta;
      meta.time = std::max(time, decoded_key<Time>(other->key().substr(others.size())));
      meta.watermark = Time::min();
      meta.early = false;
      meta.rank = (rank_of(own.key()) + rank_of(other->key())) | 1;
      out_.add_copying(Out{key, decoded<Owned<L>>(is_left ? message.payload : stored),
                           decoded<Owned<R>>(is_left ? stored : message.payload)},
                       meta);
      if (kJoin != Join::inner && other->value().front() == 0) {
        rows_.put(*other, '\1' + std::string(stored), other->due());
      }
    }
    // A row is also what makes the next stamp unique, so it is kept at least until its own time.
    rows_.put(own, static_cast<char>(!matches.empty()) + std::string(message.payload),
              std::max(last, time) + options_.grace + Duration(1));
  }

  void emit_unmatched(const Row& row) {
    ByteReader in(row.key());
    K key{};
    decode_key(in, key, false);
    const bool is_left = in.byte() == 0;
    const Meta meta{.time = decoded_key<Time>(in.rest()), .rank = rank_of(row.key())};
    const std::string_view stored = row.value().substr(1);
    if constexpr (keeps_left(kJoin)) {
      if (is_left) out_.add_copying(Out{key, decoded<Owned<L>>(stored), std::nullopt}, meta);
    }
    if constexpr (keeps_right(kJoin)) {
      if (!is_left) out_.add_copying(Out{key, std::nullopt, decoded<Owned<R>>(stored)}, meta);
    }
  }

  LeftKey left_key_;
  RightKey right_key_;
  RowCache& rows_;
  IntervalOptions options_;
  Output<Out> out_{*this};
};

/// Checks the options against the inputs, and declares the join's state. `spec` has its name and
/// key, and the pair of the sides' types as `hidden`.
std::size_t add_interval_state(const PlanPoint& left, const PlanPoint& right,
                               const std::string& operator_name, StateSpec spec, Join join,
                               const IntervalOptions& options);

}  // namespace tine::detail
