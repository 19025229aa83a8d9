#pragma once

#include "aggregates.hpp"
#include "tine/detail/key_index.hpp"

namespace tine::detail {

/// Aggregates typed values by group on the thread that has them, so that one partial state for each
/// group and batch is sent on.
class Combiner {
 public:
  /// `origin` is null unless the batch goes record by record.
  using Send =
      std::function<void(std::string_view group, std::string_view partial, const Meta* origin)>;

  /// A group is `tag_bytes` of the caller's own, and then a key of that schema.
  Combiner(Operator& owner, const Own<Accumulators>& aggregator, Schema key, Send send,
           std::size_t tag_bytes = 0);

  /// `groups` has one for each item, or none if the batch is lost.
  void add(Chunk chunk, std::span<const std::string_view> groups);
  /// Sends all that it holds.
  void send();

  // For a caller that gives the results itself. A group's slot is its number.
  void add_and_keep(Chunk chunk, std::span<const std::string_view> groups);
  KeyIndex& groups() { return groups_; }
  Accumulators& accumulators() { return *aggregator_; }

 private:
  void add_to_slots(Chunk chunk, std::span<const std::string_view> groups);
  /// Those of the slots in [first, end).
  const Pieces& partials(std::size_t first, std::size_t end);

  Operator& owner_;
  Own<Accumulators> aggregator_;
  bool is_flat_;
  Schema key_;
  Send send_;
  std::size_t tag_bytes_;
  KeyIndex groups_;
  std::vector<std::uint32_t> slots_;
  std::vector<Item<AggregateStep>> steps_;
  Pieces partials_;
  std::size_t combined_ = 0;
  std::size_t values_to_pass_ = 0;
};

}  // namespace tine::detail
