#pragma once

#include "tine/detail/placement.hpp"
#include "tine/detail/view.hpp"

// The bytes of Peer::read.
namespace tine::detail {

/// A reply takes no more rows once it has this many bytes.
inline constexpr std::size_t kReadReplyBytes = std::size_t{1} << 20;

struct ViewRead {
  enum class Kind { get, scan, hold, output };

  Kind kind = Kind::get;
  Placement placement;
  TxId txid = 0;
  StateId state = 0;
  /// For `get`. For `scan`, where to start.
  std::vector<std::pair<Shard, std::string>> keys;
  // For `scan`.
  std::string to;
  std::uint32_t limit = 0;
  // For `hold`: keep the view this long from now, in place of what this holder asked before.
  std::uint64_t holder = 0;
  Duration lease{0};
  /// For `output`, by that holder: how many bytes of the slot's undelivered output it has.
  std::uint64_t offset = 0;

  BOOST_DESCRIBE_CLASS(ViewRead, (),
                       (kind, placement, txid, state, keys, to, limit, holder, lease, offset), (),
                       ())
};

struct ViewRow {
  /// For `get`, the key's index. For `scan`, the key.
  std::uint32_t index = 0;
  std::string key;
  std::string value;
  Time due;

  BOOST_DESCRIBE_CLASS(ViewRow, (), (index, key, value, due), (), ())
};

struct ViewReply {
  std::vector<ViewRow> rows;
  /// For `get`, how many of the keys this answers.
  std::uint32_t answered = 0;
  /// For `scan`, and for `output`, whose bytes are the value of one row.
  bool more = false;
  /// Why asking again is of no use.
  std::string error;

  BOOST_DESCRIBE_CLASS(ViewReply, (), (rows, answered, more, error), (), ())
};

}  // namespace tine::detail
