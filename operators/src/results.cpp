#include "results.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxChunkBytes = std::size_t{256} << 10;

}  // namespace

Results::Results(Operator& owner, const Own<Transforming>& decode, std::size_t output)
    : owner_(owner), decode_(decode), output_(output) {
  pieces_.make_room(2 * kChunkItems);
  if (decode_) decoded_.emplace(owner, decode_->output(), output);
}

std::string& Results::begin_row(std::string_view key) {
  pieces_.bytes().append(key);
  pieces_.end_piece();
  return pieces_.bytes();
}

void Results::end_row(const Meta& meta) {
  pieces_.end_piece();
  metas_.push_back(meta);
  if (metas_.size() == kChunkItems || pieces_.bytes().size() >= kMaxChunkBytes) flush();
}

void Results::flush() {
  if (metas_.empty()) return;
  rows_.clear();
  for (std::size_t at = 0; at < metas_.size(); ++at) {
    rows_.push_back({&metas_[at], {pieces_[2 * at], pieces_[2 * at + 1]}});
  }
  const Chunk chunk(rows_.data(), rows_.size());
  if (decode_) {
    owner_.walk(chunk, [&](Walk& walk) { decode_->transform(walk, *decoded_); });
    decoded_->flush();
  } else {
    owner_.emit(output_, chunk);
  }
  metas_.clear();
  pieces_.clear();
}

void put_optional(std::string& out, const std::optional<std::string_view>& value) {
  put_primitive(out, value.has_value());
  if (value) out.append(*value);
}

}  // namespace tine::detail
