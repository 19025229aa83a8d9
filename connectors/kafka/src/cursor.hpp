#pragma once

#include <optional>
#include <string>

#include "consumer.hpp"
#include "tine/sink.hpp"

// A sink's cursor is the last committed record in a compacted topic that only its slot writes to.
namespace tine::detail::kafka {

inline constexpr std::string_view kCursorKey = "cursor";
inline constexpr std::string_view kWriterHeader = "writer";

/// Names the slot's cursor topic, and is its transactional id.
std::string cursor_topic(const SinkOptions& options);

struct Cursor {
  /// What is written of a batch that takes more than one transaction.
  struct Part {
    std::uint64_t rows = 0;
    std::uint64_t last_hash = 0;
  };

  /// All is written through this batch.
  TxId txid = 0;
  /// Of the batch after it.
  std::optional<Part> part;
};

std::string encode_cursor(const Cursor& cursor);
Cursor decode_cursor(const std::string& text, const std::string& topic);

/// Throws Error if a topic that exists could lose the cursor. Returns a warning if it has fewer
/// replicas than the `outputs`.
std::optional<std::string> inspect_cursor_topic(Client& client, const std::string& topic,
                                                const Layout& outputs, const Patience& patience);

/// If earlier writers are `shut_out`, it waits for the outcome of their last transaction.
std::optional<Cursor> read_cursor(Consumer& consumer, const std::string& topic,
                                  const Patience& patience, bool shut_out = true);

/// The value of a cursor's header kWriterHeader: which job wrote it, and to which topic.
std::string writer_of(const SinkOptions& options, const std::string& topic);

/// The cursor topic of a job with this one's name and another UUID that has written to `topic`.
/// Cursors of Tine 0.1 name no topic, so there the same sink's counts.
std::optional<std::string> earlier_cursor_topic(Consumer& consumer, const SinkOptions& options,
                                                const std::string& topic, const Patience& patience);

}  // namespace tine::detail::kafka
