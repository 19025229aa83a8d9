#include "backlog.hpp"
#include "bad_rows.hpp"
#include "results.hpp"
#include "tine/detail/change_kernels.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

struct JoinCounts {
  std::int64_t copies = 0;
  /// The distinct rows of the other side that it matches, if its side is ever given alone.
  std::int64_t matches = 0;

  BOOST_DESCRIBE_CLASS(JoinCounts, (), (copies, matches), (), ())
};

/// How far a change has come through the other side.
struct JoinProgress {
  std::string next;
  /// The pairs with that row that have been given.
  std::int64_t given = 0;
  std::int64_t matches = 0;

  BOOST_DESCRIBE_CLASS(JoinProgress, (), (next, given, matches), (), ())
};

/// A row's key is the join key, the side, and the input's row. Its value is JoinCounts.
class ChangeJoin final : public Shuffling {
 public:
  ChangeJoin(const OperatorSetup& setup, std::vector<KeyedInput> sides, std::size_t state,
             const ChangeJoinOptions& options, const Own<Matching>& matching,
             const Own<Transforming>& decode)
      : Shuffling(setup),
        sides_(std::move(sides)),
        key_(setup.plan.states[state].spec.key),
        rows_(context().rows(state)),
        backlog_(*this, state + 1, sides_, false),
        options_(options),
        matching_(matching),
        out_(*this, decode) {}

  void push(std::size_t port, Chunk chunk) override { send_by_key(sides_[port], chunk, port); }

  void finish() override {
    backlog_.serve_all(std::bind_front(&ChangeJoin::apply, this));
    out_.flush();
  }

 private:
  using Sides = std::array<std::optional<std::string_view>, 2>;

  /// Time alone stops a change only after so many steps, since batches are sized by their time.
  static constexpr std::size_t kStepsInAnyTime = 256;
  /// A sink writes out each copy.
  static constexpr std::int64_t kCopiesInStep = 1024;

  bool is_given_alone(std::size_t side) const {
    return options_.gives_unmatched[side] || (side == 0 && options_.gives_matched);
  }

  /// Returns false, with a JoinProgress in `resume`, if it has stopped.
  bool apply(const Message& message, std::string& resume, Budget& budget) {
    ByteReader in(message.payload);
    const std::int64_t weight = in.signed_varint();
    const std::size_t side = message.port;
    const std::string prefix = key_as_prefix(key_, message.key.key);
    Row& own = rows_.load((prefix + static_cast<char>(side)).append(in.rest()), message.key.shard);
    JoinCounts counts = own.exists() ? decoded<JoinCounts>(own.value()) : JoinCounts();
    if (counts.copies + weight < 0) {
      reject_row(*this, unknown_row());
      return true;
    }
    // Whether the row is new, or has gone.
    const int turn = (counts.copies + weight > 0 ? 1 : 0) - (counts.copies > 0 ? 1 : 0);
    JoinProgress progress = resume.empty() ? JoinProgress() : decoded<JoinProgress>(resume);
    if (options_.gives_pairs || (turn > 0 && is_given_alone(side)) ||
        (turn != 0 && is_given_alone(1 - side))) {
      if (!meet_others(message, prefix + static_cast<char>(1 - side), in.rest(), weight, turn,
                       progress, budget)) {
        resume = encoded(progress);
        return false;
      }
    }
    if (turn > 0 && is_given_alone(side)) counts.matches = progress.matches;
    give_alone(message, side, in.rest(), weight, counts.matches > 0);
    counts.copies += weight;
    counts.copies > 0 ? rows_.put(own, encoded(counts)) : rows_.erase(own);
    return true;
  }

  bool meet_others(const Message& message, const std::string& others, std::string_view row,
                   std::int64_t weight, int turn, JoinProgress& progress, Budget& budget) {
    const std::size_t side = message.port;
    std::size_t steps = 0;
    const auto must_stop = [&](const Row& at) {
      if (steps++ == 0 || !(steps <= kStepsInAnyTime ? budget.is_full() : budget.is_spent()))
        return false;
      progress.next = at.key();
      return true;
    };
    return rows_.scan(
        {message.key.shard, std::max(others, progress.next), prefix_end(others)}, [&](Row& other) {
          if (must_stop(other)) return false;
          Sides pair;
          pair[side] = row;
          pair[1 - side] = other.key().substr(others.size());
          const std::size_t bytes = pair[0]->size() + pair[1]->size();
          budget.spend(options_.gives_pairs ? 0 : bytes);
          if (!pair_matches(*this, matching_, *pair[0], *pair[1],
                            weight > 0 && progress.given == 0))
            return true;
          auto counts = decoded<JoinCounts>(other.value());
          std::int64_t pairs = 0;
          if (options_.gives_pairs &&
              __builtin_mul_overflow(std::abs(weight), counts.copies, &pairs))
            throw_overflow();
          while (progress.given < pairs) {
            const std::int64_t some = std::min(pairs - progress.given, kCopiesInStep);
            give(message, pair, weight > 0 ? some : -some);
            budget.spend((bytes + 1) * static_cast<std::size_t>(some));
            if ((progress.given += some) < pairs && must_stop(other)) return false;
          }
          progress.given = 0;
          ++progress.matches;
          if (turn == 0 || !is_given_alone(1 - side)) return true;
          const bool was_matched = std::exchange(counts.matches, counts.matches + turn) > 0;
          if (was_matched != (counts.matches > 0)) {
            give_alone(message, 1 - side, *pair[1 - side], -counts.copies, was_matched);
            give_alone(message, 1 - side, *pair[1 - side], counts.copies, !was_matched);
          }
          rows_.put(other, encoded(counts));
          return true;
        });
  }

  void give_alone(const Message& cause, std::size_t side, std::string_view row, std::int64_t weight,
                  bool is_matched) {
    if (is_matched ? side != 0 || !options_.gives_matched : !options_.gives_unmatched[side]) return;
    Sides alone;
    alone[side] = row;
    if (is_matched) alone[1] = "";
    give(cause, alone, weight);
  }

  void give(const Message& cause, const Sides& sides, std::int64_t weight) {
    std::string& value = out_.begin_row(cause.key.key);
    put_signed(value, weight);
    for (const auto& side : sides) put_optional(value, side);
    out_.end_row(kNoOrigin);
  }

  std::vector<KeyedInput> sides_;
  const Schema& key_;
  RowCache& rows_;
  Backlog backlog_;
  ChangeJoinOptions options_;
  Own<Matching> matching_;
  Results out_;
};

}  // namespace

PlanPoint add_change_join(const KeyedInput& left, const KeyedInput& right, const Label& label,
                          const ChangeJoinOptions& options, const Own<Matching>& matching,
                          const Own<Transforming>& decode) {
  Schema counts{ValueKind::structure};
  for (const char* const side : {"left", "right"})
    describe_type<JoinCounts>(add_child(counts, side));
  const std::size_t state = left.point.add_state({.spec = {.name = std::string(label.name),
                                                           .kind = "join",
                                                           .key = schema_picked_by(left.key),
                                                           .hidden = counts,
                                                           .internal = true,
                                                           .tagged = true},
                                                  .ordered = true});
  const std::vector<KeyedInput> sides{left, right};
  add_backlog_state(label.name, sides);
  const PlanPoint pairs =
      left.point.then(label, {.inputs = {right.point.outlet},
                              .make = maker<ChangeJoin>(sides, state, options, matching, decode),
                              .shuffles = true,
                              .order = PlanNode::Order::is_ignored,
                              .gives_at_once = true,
                              .state = state});
  pairs.node().timed = false;
  return pairs;
}

}  // namespace tine::detail
