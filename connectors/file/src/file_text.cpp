#include "file_text.hpp"

#include <algorithm>

namespace tine::detail {
namespace {

constexpr std::size_t kUnpackStep = std::size_t{256} << 10;

}  // namespace

FileText::FileText(const OpenFile& file)
    : unpacker_(Unpacker::of(file)), is_packed_(unpacker_ != nullptr) {}

void FileText::unpack(const OpenFile& file, std::size_t count, std::string& text) {
  const std::uint64_t wanted = unpacker_->position() + count;
  unpacker_->read(file, count, text);
  if (unpacker_->position() == wanted) return;
  end_ = unpacker_->position();
  breaks_off_ = !unpacker_->is_whole();
  rest();
}

bool FileText::try_append(const OpenFile& file, std::uint64_t offset, std::size_t count,
                          std::string& text) {
  if (!is_packed_) {
    const std::uint64_t size = file.size();
    const std::size_t there = std::min<std::uint64_t>(count, size - std::min(offset, size));
    if (text.empty()) {
      file.read(offset, there, text);
    } else {
      text += file.read(offset, there);
    }
    return true;
  }
  if (end_ && offset >= *end_) return true;
  if (spilt_ && offset >= spilt_->from() &&
      (offset + count <= spilt_->to() || spilt_->to() == end_)) {
    text += spilt_->read(offset, count);
    return true;
  }
  spilt_.reset();
  if (!unpacker_ || unpacker_->position() > offset) unpacker_ = Unpacker::of(file);
  if (!unpacker_) return true;  // It has been overwritten, which its fingerprint shows.
  const std::uint64_t stop = unpacker_->position() + kLongestSkip;
  for (std::string skipped; unpacker_ && unpacker_->position() < offset; skipped.clear()) {
    if (unpacker_->position() >= stop) return false;
    unpack(file, std::min<std::uint64_t>(kUnpackStep, offset - unpacker_->position()), skipped);
  }
  if (unpacker_) unpack(file, count, text);
  return true;
}

std::string FileText::read(const OpenFile& file, std::uint64_t offset, std::size_t count) {
  std::string text;
  while (!try_append(file, offset, count, text)) {
  }
  return text;
}

std::uint64_t FileText::size(const OpenFile& file) {
  if (!is_packed_) return file.size();
  read(file, UINT64_MAX, 0);
  return end_.value_or(0);
}

void FileText::spill(const OpenFile& file, std::uint64_t from, Spill& spill) {
  if (spilt_ && spilt_->from() <= from) return rest();
  // Each stretch costs a new start from the file's beginning, so they grow.
  const std::uint64_t size = std::clamp<std::uint64_t>(4 * from, kUnpackStep, kLongestSkip);
  spilt_.reset();
  auto stretch = spill.reserve(from, size + kUnpackStep);
  while (stretch->to() < from + size) {
    const std::string text = read(file, stretch->to(), kUnpackStep);
    stretch->append(text);
    if (text.size() < kUnpackStep) break;
  }
  spilt_ = std::move(stretch);
  rest();
}

}  // namespace tine::detail
