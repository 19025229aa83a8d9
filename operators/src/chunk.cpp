#include "tine/detail/chunk.hpp"

#include <algorithm>
#include <utility>

#include "tine/detail/buffer.hpp"
#include "tine/detail/operator.hpp"

namespace tine::detail {

Output::Output(Operator& owner, const ItemType& type, std::size_t output)
    : owner_(owner),
      type_(type),
      output_(output),
      items_(static_cast<char*>(::operator new(kChunkItems*(type.size + sizeof(Meta)),
                                               std::align_val_t(type.alignment)))),
      end_(items_),
      limit_(items_ + kChunkItems * type.size),
      metas_(new(limit_) Meta[kChunkItems]) {}

Output::~Output() {
  if (type_.destroy != nullptr) type_.destroy({items_, (end_ - items_) / type_.size, type_.size});
  ::operator delete(items_, std::align_val_t(type_.alignment));
}

void Output::flush() {
  const Chunk items(items_, (std::exchange(end_, items_) - items_) / type_.size, type_.size);
  if (items.size == 0) return;
  const auto destroy = [&] {
    if (type_.destroy != nullptr) type_.destroy(items);
  };
  try {
    owner_.emit(output_, items);
  } catch (...) {
    destroy();
    throw;
  }
  destroy();
}

Pieces::Pieces() = default;
Pieces::Pieces(const Pieces& /*other*/) {}

Pieces::~Pieces() {
  delete[] ends_;
  delete[] views_;
}

void Pieces::make_room(std::size_t more) {
  if (size_ + more <= capacity_) return;
  const std::size_t capacity = std::max(size_ + more, 2 * capacity_);
  auto ends = std::make_unique<std::size_t[]>(capacity);
  std::copy_n(ends_, size_, ends.get());
  delete[] std::exchange(views_, new std::string_view[capacity]);
  delete[] std::exchange(ends_, ends.release());
  capacity_ = capacity;
}

void Pieces::clear() {
  size_ = borrowed_ = 0;
  clear_scratch(bytes_);
}

std::span<const std::string_view> Pieces::views() {
  for (std::size_t at = 0; at < size_; ++at) views_[at] = (*this)[at];
  return {views_, size_ + borrowed_};
}

}  // namespace tine::detail
