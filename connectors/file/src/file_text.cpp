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
  if (spilt_ && offset >= spilt_from_ && (offset + count <= spilt_to_ || spilt_to_ == end_)) {
    text += spilt_->read(offset - spilt_from_, count);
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

void FileText::spill(const OpenFile& file) {
  if (!unpacker_) return;
  spilt_.emplace(OpenFile::temporary());
  spilt_from_ = spilt_to_ = unpacker_->position();
  // Each stretch costs a new start from the file's beginning, so they grow.
  const std::uint64_t stop =
      spilt_from_ + std::clamp<std::uint64_t>(4 * spilt_from_, 1 << 20, kLongestSkip);
  for (std::string text; unpacker_ && spilt_to_ < stop; text.clear()) {
    unpack(file, kUnpackStep, text);
    spilt_->write(spilt_to_ - spilt_from_, text);
    spilt_to_ += text.size();
  }
  rest();
}

}  // namespace tine::detail
