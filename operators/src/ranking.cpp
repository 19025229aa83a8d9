#include <algorithm>

#include "backlog.hpp"
#include "bad_rows.hpp"
#include "results.hpp"
#include "tine/detail/change_kernels.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

struct RankCounts {
  std::int64_t copies = 0;
  /// How many bytes of the key come before the input's row.
  std::uint64_t row_start = 0;

  BOOST_DESCRIBE_CLASS(RankCounts, (), (copies, row_start), (), ())
};

/// A row's key is the partition, a zero byte, what it is sorted by, and the input's row. Its value
/// is RankCounts.
class RankingKernel final : public Shuffling {
 public:
  RankingKernel(const OperatorSetup& setup, const KeyedInput& input, std::size_t state,
                const RankOptions& options, const Own<Transforming>& decode)
      : Shuffling(setup),
        input_(input),
        key_(setup.plan.states[state].spec.key),
        rows_(context().rows(state)),
        backlog_(*this, state + 1, {&input_, 1}, false),
        options_(options),
        out_(*this, decode) {}

  void push(std::size_t /*port*/, Chunk chunk) override { send_by_key(input_, chunk); }

  void finish() override {
    Budget budget = backlog_.new_budget();
    backlog_.begin();
    backlog_.drain(budget, [&](const Message& message, std::string& /*resume*/) {
      apply({&message, 1}, budget);
      return true;
    });
    std::vector<Message> all;
    receive(Arrival::as_sent, [&](std::span<const Message> messages) {
      all.insert(all.end(), messages.begin(), messages.end());
    });
    const auto partition_of = [](const Message& message) {
      return std::pair(message.key.hash, message.key.key);
    };
    std::ranges::stable_sort(all, {}, partition_of);
    for (auto first = all.begin(), end = first; first != all.end(); first = end) {
      end = std::find_if(first, all.end(), [&](const Message& next) {
        return partition_of(next) != partition_of(*first);
      });
      check_wanted();
      if (!backlog_.is_blocked() && !budget.is_full()) {
        apply({first, end}, budget);
      } else {
        for (const Message& message : std::span(first, end)) backlog_.park(message);
      }
    }
    out_.flush();
  }

 private:
  /// The copies of a row that are within the limit. Rows stay in place until the batch ends.
  struct Placed {
    const Row* row;
    RankCounts counts;
    std::int64_t first_place;
  };
  using Top = std::vector<Placed>;

  /// The changes are of one partition.
  void apply(std::span<const Message> changes, Budget& budget) {
    const RowKey& partition = changes.front().key;
    const std::string prefix = key_as_prefix(key_, partition.key) + '\0';
    const Top before = top_of(prefix, partition.shard);
    const bool is_full =
        !before.empty() && before.back().first_place + before.back().counts.copies > options_.limit;
    bool may_differ = false;
    std::string key;
    for (const Message& change : changes) {
      ByteReader in(change.payload);
      const std::int64_t weight = in.signed_varint();
      key.assign(prefix).append(options_.has_order ? in.sized() : "");
      const std::size_t row_start = key.size();
      const bool is_beyond = is_full && key.append(in.rest()) > before.back().row->key();
      if (!is_full) key += in.rest();
      may_differ |= !is_beyond;
      if (is_beyond && options_.only_inserts) continue;
      Row& row = rows_.load(key, partition.shard);
      const std::int64_t copies =
          weight + (row.exists() ? decoded<RankCounts>(row.value()).copies : 0);
      if (copies < 0) reject_row(*this, unknown_row());
      copies > 0 ? rows_.put(row, encoded(RankCounts{copies, row_start})) : rows_.erase(row);
    }
    if (!may_differ) return;
    const Top after = top_of(prefix, partition.shard);
    give_missing(partition.key, before, after, -1, budget);
    give_missing(partition.key, after, before, 1, budget);
  }

  Top top_of(const std::string& prefix, Shard shard) {
    Top top;
    std::int64_t taken = 0;
    rows_.scan({shard, prefix, prefix_end(prefix)}, [&](Row& row) {
      auto counts = decoded<RankCounts>(row.value());
      counts.copies = std::min(counts.copies, options_.limit - taken);
      counts.copies > 0 ? static_cast<void>(top.push_back({&row, counts, taken + 1}))
                        : rows_.erase(row);
      taken += counts.copies;
      return taken < options_.limit || options_.only_inserts;
    });
    return top;
  }

  /// Gives what `top` has and `other` lacks.
  void give_missing(std::string_view partition, const Top& top, const Top& other, int sign,
                    Budget& budget) {
    auto same = other.begin();
    for (const auto& [row, counts, first_place] : top) {
      while (same != other.end() && same->row->key() < row->key()) ++same;
      const Placed shared = same != other.end() && same->row == row ? *same : Placed{};
      const std::string_view bytes = row->key().substr(counts.row_start);
      const auto give = [&](std::int64_t copies, std::int64_t place) {
        std::string& value = out_.begin_row(partition);
        put_signed(value, sign * copies);
        put_signed(value, place);
        value += bytes;
        out_.end_row(kNoOrigin);
        budget.spend(bytes.size());
      };
      if (!options_.is_numbered && counts.copies > shared.counts.copies)
        give(counts.copies - shared.counts.copies, 0);
      for (std::int64_t place = first_place;
           options_.is_numbered && place < first_place + counts.copies; ++place) {
        if (place < shared.first_place || place >= shared.first_place + shared.counts.copies)
          give(1, place);
      }
    }
  }

  KeyedInput input_;
  const Schema& key_;
  RowCache& rows_;
  Backlog backlog_;
  RankOptions options_;
  Results out_;
};

}  // namespace

PlanPoint add_ranking(const KeyedInput& input, const Label& label, const RankOptions& options,
                      const Own<Transforming>& decode) {
  Schema counts{ValueKind::structure};
  describe_type<RankCounts>(add_child(counts, "row"));
  const std::size_t state = input.point.add_state({.spec = {.name = std::string(label.name),
                                                            .kind = "ranking",
                                                            .key = schema_picked_by(input.key),
                                                            .hidden = counts,
                                                            .internal = true,
                                                            .tagged = true},
                                                   .ordered = true});
  add_backlog_state(label.name, {&input, 1});
  const PlanPoint changes =
      input.point.then(label, {.make = maker<RankingKernel>(input, state, options, decode),
                               .shuffles = true,
                               .order = PlanNode::Order::is_ignored,
                               .gives_at_once = true,
                               .state = state});
  changes.node().timed = false;
  return changes;
}

}  // namespace tine::detail
