#include "output_lines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tine/detail/csv_rows.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {

void write_lines(std::span<const OutputBatch* const> batches, const SinkOptions& options,
                 const std::function<void(std::string_view)>& write) {
  for (const OutputBatch* batch : batches) {
    batch->for_each([&](const RawRecord& record) {
      if (!record.value || find_line_break(*record.value) == std::string_view::npos) return;
      throw RowRefused(batch->txid(), record.offset,
                       fmt::format("the value {} holds a line break, so it cannot be one line; "
                                   "tine::json() would escape it",
                                   excerpt(*record.value)));
    });
  }
  const std::size_t piece_bytes = std::min(options.buffer_bytes / 2, std::size_t{256} << 10);
  std::string piece;
  for (const OutputBatch* batch : batches) {
    batch->for_each([&](const RawRecord& record) {
      piece += record.value.value_or("null");
      piece += '\n';
      if (piece.size() < piece_bytes) return;
      write(piece);
      piece.clear();
    });
  }
  if (!piece.empty()) write(piece);
}

}  // namespace tine::detail
