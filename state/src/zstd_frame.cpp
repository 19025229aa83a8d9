#include "tine/detail/zstd_frame.hpp"

#include <zstd.h>
#include <zstd_errors.h>

#include "tine/detail/out_of_memory.hpp"
#include "tine/error.hpp"

namespace tine::detail {

bool zstd_refuses(std::size_t result) {
  if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) out_of_memory();
  return ZSTD_isError(result) != 0;
}

std::string to_zstd_frame(std::string_view bytes, int level) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), level);
  if (zstd_refuses(size)) throw Error(ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

std::optional<std::string> from_zstd_frame(std::string_view frame, std::size_t most) {
  // The codes for no frame and for an unknown size are the largest numbers.
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  // A block with any content takes at least four bytes, so a larger claim gets no memory.
  if (size > most || size > frame.size() / 4 * ZSTD_BLOCKSIZE_MAX) return std::nullopt;
  std::string bytes(size, '\0');
  const std::size_t given = ZSTD_decompress(bytes.data(), size, frame.data(), frame.size());
  if (zstd_refuses(given) || given != size) return std::nullopt;
  return bytes;
}

}  // namespace tine::detail
