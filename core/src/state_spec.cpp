#include "tine/detail/state_spec.hpp"

namespace tine::detail {

void decode_value(ByteReader& in, StateSpec& spec) {
  decode_value<StateSpec>(in, spec);
  if (in.format() != 1) return;
  // Format 1 had these only as the first word of a definition.
  spec.notes_matches = spec.kind == "interval join" && !spec.definition.starts_with("inner");
  spec.has_event_time = spec.kind == "processor" && !spec.definition.starts_with("without");
}

}  // namespace tine::detail
