#include "input_progress.hpp"

#include <sstream>

#include "tine/detail/shard.hpp"
#include "tine/detail/value_codec.hpp"
#include "tine/detail/zstd_frame.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// Then for each file seven numbers, and a name that ends in a zero byte.
constexpr std::string_view kFirstVersion = "file 1\n";
/// Then the encoded files as a zstd frame, since thousands of names must fit a cluster's ledger.
constexpr std::string_view kTokenVersion = "file 2\n";
constexpr std::size_t kMaxUnpackedToken = std::size_t{256} << 20;

[[noreturn]] void refuse_damaged_token() {
  throw Error("this source's saved position is damaged; restore the data directory");
}

InputProgress from_first_version(std::string_view body) {
  InputProgress progress;
  std::istringstream in{std::string(body)};
  while (in.peek() != EOF) {
    FileProgress file;
    std::string name;
    in >> std::hex >> file.bytes >> file.lines >> file.fingerprint >> file.size >> file.identity >>
        file.unterminated >> file.gone;
    if (!std::getline(in.ignore(), name, '\0')) refuse_damaged_token();
    progress.emplace(std::move(name), file);
  }
  return progress;
}

}  // namespace

Opening Opening::of(std::string_view start) {
  return {static_cast<std::uint16_t>(start.size()), static_cast<std::uint32_t>(stable_hash(start))};
}

std::string to_token(const InputProgress& progress) {
  std::string files;
  for (const auto& file : progress) {
    if (file.second.bytes > 0) encode_value(file, files);
  }
  return std::string(kTokenVersion) + to_zstd_frame(files, 1);
}

InputProgress from_token(const std::string& token) {
  InputProgress progress;
  if (token.empty()) return progress;
  if (!token.starts_with(kTokenVersion) && !token.starts_with(kFirstVersion)) {
    throw Error(
        "this source's saved position is not that of a file, or is from a newer version of Tine; "
        "run the job as before, or with a new data directory");
  }
  const std::string_view body = std::string_view(token).substr(kTokenVersion.size());
  if (token.starts_with(kFirstVersion)) return from_first_version(body);

  const std::optional<std::string> files = from_zstd_frame(body, kMaxUnpackedToken);
  if (!files) refuse_damaged_token();
  for (ByteReader in(*files); !in.done();) {
    progress.insert(read_value<std::pair<std::string, FileProgress>>(in));
  }
  return progress;
}

}  // namespace tine::detail
