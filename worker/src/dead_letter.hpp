#pragma once

#include <string>

#include "tine/detail/outbox.hpp"
#include "tine/txid.hpp"

namespace tine::detail {

/// Where a rejected record was found: in a source, among the rows for a sink, or else among
/// those that a batch computed.
struct DeadLetterOrigin {
  std::string_view source;
  std::string_view topic;
  std::int32_t partition = 0;
  std::string_view sink;
  TxId txid = 0;
};

/// Adds a JSON object that keeps the record's bytes, its origin and the cause.
void add_dead_letter(OutboxWriter& outbox, const DeadLetterOrigin& origin, const RawRecord& record,
                     std::string_view cause);

}  // namespace tine::detail
