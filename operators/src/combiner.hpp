#pragma once

#include "aggregates.hpp"
#include "tine/detail/key_index.hpp"

namespace tine::detail {

/// Aggregates typed values by group on the thread that has them, so that one partial state for each
/// group and batch is sent on.
class Combiner {
 public:
  /// A group is `tag_bytes` of the caller's own, and then a key of that schema. It calls
  /// `send(group, partial, origin)`, where `origin` is null unless the batch goes record by record.
  template <class Send>
  Combiner(Operator& owner, const Own<Accumulators>& aggregator, Schema key, Send send,
           std::size_t tag_bytes = 0)
      : owner_(owner),
        aggregator_(aggregator),
        is_flat_(aggregator->facts().is_flat),
        key_(std::move(key)),
        send_([send](const std::string_view* groups, const Pieces& partials, const Chunk* origins) {
          for (std::size_t at = 0; at < partials.size(); ++at)
            send(groups[at], partials[at], origins != nullptr ? origins->meta(at) : nullptr);
        }),
        tag_bytes_(tag_bytes) {}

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
  std::function<void(const std::string_view*, const Pieces&, const Chunk*)> send_;
  std::size_t tag_bytes_;
  KeyIndex groups_;
  std::vector<std::uint32_t> slots_;
  std::vector<Item<AggregateStep>> steps_;
  Pieces partials_;
  std::size_t combined_ = 0;
  std::size_t values_to_pass_ = 0;
};

}  // namespace tine::detail
