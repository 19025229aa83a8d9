#pragma once

#include "tine/detail/change_decoder.hpp"
#include "tine/detail/kernels.hpp"

namespace tine::detail {

/// A ChangeEvent as the mirror's kernel is sent it.
struct SentChange {
  ChangeEvent::Op op{};
  Timestamp committed;
  std::int64_t sequence = 0;
  std::vector<std::uint32_t> unavailable;
  /// In the encoding of values.
  std::string_view row;

  BOOST_DESCRIBE_CLASS(SentChange, (), (op, committed, sequence, unavailable, row), (), ())
};

/// Each input has keys of the table, and SentChanges. The first has event time, if any does.
MirrorPoint add_mirror_table(const std::vector<KeyedInput>& inputs, const Label& label,
                             const Schema& row, bool goes_by_row_time);

}  // namespace tine::detail
