#pragma once

#include "tine/detail/bad_row.hpp"
#include "tine/detail/operator.hpp"

namespace tine::detail {

/// Returns only if the policy leaves the row out.
inline void reject_row(Operator& owner, const BadRow& row) try {
  throw row;
} catch (const BadRow&) {
  owner.context().threw(owner.node_id(), kNoOrigin);
}

/// With no `matching` every pair does. One on which it fails does not, and is rejected if it
/// `is_new`.
inline bool pair_matches(Operator& owner, const Own<Matching>& matching, std::string_view left,
                         std::string_view right, bool is_new) try {
  return !matching || matching->matches(left, right);
} catch (const BadRow& row) {
  if (is_new) reject_row(owner, row);
  return false;
}

/// For a row that goes, though its state lacks it.
inline BadRow unknown_row() {
  return {
      "a row is deleted that is not there; has the result of a function changed, as with new time "
      "zone rules?",
      "null"};
}

}  // namespace tine::detail
