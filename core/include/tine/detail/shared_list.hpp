#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <vector>

namespace tine::detail {

/// A list whose copies share the elements that neither has changed, a page at a time. So it is
/// cheap to copy, and to compare with a copy. Each copy may belong to another thread.
template <class T>
class SharedList {
 public:
  using value_type = T;

  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = const T*;
    using reference = const T&;

    Iterator() = default;
    Iterator(const SharedList* list, std::size_t index) : list_(list), index_(index) {}

    const T& operator*() const { return (*list_)[index_]; }
    Iterator& operator++() { return *this = {list_, index_ + 1}; }
    Iterator operator++(int) { return {list_, index_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const SharedList* list_ = nullptr;
    std::size_t index_ = 0;
  };

  SharedList() = default;
  SharedList(std::initializer_list<T> elements) {
    for (const T& element : elements) push_back(element);
  }

  std::size_t size() const {
    return pages_.empty() ? 0 : (pages_.size() - 1) * kPageSize + pages_.back()->size();
  }
  bool empty() const { return pages_.empty(); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }
  const T& operator[](std::size_t index) const {
    return *(*pages_[index / kPageSize])[index % kPageSize];
  }
  const T& at(std::size_t index) const {
    return *pages_.at(index / kPageSize)->at(index % kPageSize);
  }
  /// Copies of the elements from `first` on.
  std::vector<T> to_vector(std::size_t first = 0) const {
    return {Iterator(this, std::min(first, size())), end()};
  }

  /// Throws std::out_of_range if there is no such element.
  void set(std::size_t index, T element) {
    Page page = *pages_.at(index / kPageSize);
    page.at(index % kPageSize) = std::make_shared<const T>(std::move(element));
    pages_[index / kPageSize] = std::make_shared<const Page>(std::move(page));
  }
  void push_back(T element) {
    const bool has_room = size() % kPageSize != 0;
    Page page = has_room ? *pages_.back() : Page();
    page.push_back(std::make_shared<const T>(std::move(element)));
    (has_room ? pages_.back() : pages_.emplace_back()) =
        std::make_shared<const Page>(std::move(page));
  }
  /// Keeps at most so many.
  void truncate(std::size_t count) {
    if (count >= size()) return;
    pages_.resize((count + kPageSize - 1) / kPageSize);
    if (count % kPageSize == 0) return;
    const auto first = pages_.back()->begin();
    pages_.back() = std::make_shared<const Page>(first, first + count % kPageSize);
  }

  // For the codecs, which only append.
  void clear() { pages_.clear(); }
  void insert(Iterator /*end*/, T element) { push_back(std::move(element)); }

  /// In order, the indexes of the elements that `base` lacks or has otherwise.
  std::vector<std::uint32_t> changed_since(const SharedList& base) const {
    std::vector<std::uint32_t> changed;
    const std::size_t known = base.size();
    for (std::size_t page = 0; page < pages_.size(); ++page) {
      if (page < base.pages_.size() && pages_[page] == base.pages_[page]) continue;
      auto index = static_cast<std::uint32_t>(page * kPageSize);
      for (const auto& element : *pages_[page]) {
        if (index >= known || (element.get() != &base[index] && *element != base[index])) {
          changed.push_back(index);
        }
        ++index;
      }
    }
    return changed;
  }
  bool operator==(const SharedList& other) const {
    return size() == other.size() && changed_since(other).empty();
  }

 private:
  static constexpr std::size_t kPageSize = 32;
  using Page = std::vector<std::shared_ptr<const T>>;

  /// All but the last are full, and none is empty.
  std::vector<std::shared_ptr<const Page>> pages_;
};

}  // namespace tine::detail
