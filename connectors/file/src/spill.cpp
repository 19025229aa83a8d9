#include "spill.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

namespace tine::detail {

Spill::Stretch::~Stretch() {
  // Where this is not supported, the disk is freed with the last stretch.
  ::fallocate(file_->descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(place_), static_cast<off_t>(to_ - from_));
}

void Spill::Stretch::append(std::string_view text) {
  file_->write(place_ + to_ - from_, text);
  to_ += text.size();
}

std::string Spill::Stretch::read(std::uint64_t offset, std::size_t count) const {
  return file_->read(place_ + offset - from_, std::min<std::uint64_t>(count, to_ - offset));
}

std::unique_ptr<Spill::Stretch> Spill::reserve(std::uint64_t from, std::uint64_t size) {
  std::shared_ptr<const OpenFile> file = file_.lock();
  if (!file) {
    file_ = file = std::make_shared<const OpenFile>(OpenFile::temporary(directory_));
    end_ = 0;
  }
  return std::make_unique<Stretch>(std::move(file), std::exchange(end_, end_ + size), from);
}

}  // namespace tine::detail
