#pragma once

#include "tine/detail/kernels.hpp"
#include "tine/detail/operator.hpp"

// A key whose row would be large keeps most of it in further rows, in a part of its state. So its
// cost in a batch is that of what the batch touches. The key of such a row is the owner's key as a
// prefix, a tag, and more. Every key that has any has one with the tag 0 and no more: its mark.
namespace tine::detail {

inline constexpr char kMarkTag = 0;

class SpilledRows {
 public:
  SpilledRows(Context& context, std::size_t state, const Schema& key)
      : rows(context.rows(state)), key_(key), shards_(context.shards, Use::unknown) {}

  std::string prefix_of(const Row& owner) const;
  /// Null if the key has no rows here. That takes no read unless another key of its shard has.
  Row* mark_of(const Row& owner);
  void put_mark(const Row& owner, std::string_view value);

  RowCache& rows;

 private:
  enum class Use : char { unknown, none, some };

  const Schema& key_;
  std::vector<Use> shards_;
};

/// Declares the part, with a schema for the values of each tag.
void add_spilled_state(const PlanPoint& input, std::size_t owner, std::vector<Schema> by_tag);

}  // namespace tine::detail
