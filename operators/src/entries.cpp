#include "tine/detail/entries.hpp"

#include <fmt/core.h>

#include <array>

#include "tine/detail/key_codec.hpp"
#include "tine/detail/row_cache.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kErasedAtOnce = 256;

}  // namespace

void Entries::bind(RowCache& rows, std::string_view prefix, Shard shard, bool is_list) {
  rows_ = &rows;
  prefix_ = prefix;
  shard_ = shard;
  is_list_ = is_list;
}

RowCache& Entries::rows() const {
  if (rows_ == nullptr) throw Error("a List or Map can be used only in on_record and on_timer");
  return *rows_;
}

std::string Entries::key_at(std::int64_t index) const {
  if (index < 0 || index >= size)
    throw Error(fmt::format("a list of {} has no entry {}", size, index));
  return prefix_ + encoded_key(first + index);
}

std::string_view Entries::nth(std::int64_t index) const {
  return rows().load(key_at(index), shard_).value();
}

void Entries::push_back(std::string_view value) {
  RowCache& cache = rows();
  cache.put(cache.load_absent(key_at(size++), shard_), value);
}

void Entries::pop_front() {
  rows().erase_present(std::array{key_at(0)}, shard_);
  first = --size == 0 ? 0 : first + 1;
}

void Entries::pop_back() {
  rows().erase_present(std::array{key_at(size - 1)}, shard_);
  if (--size == 0) first = 0;
}

std::optional<std::string_view> Entries::get(std::string_view key) const {
  const Row& row = rows().load(std::string(prefix_).append(key), shard_);
  return row.exists() ? std::optional(row.value()) : std::nullopt;
}

void Entries::put(std::string_view key, std::string_view value) {
  Row& row = rows().load(std::string(prefix_).append(key), shard_);
  if (!row.exists()) ++size;
  rows().put(row, value);
}

void Entries::erase(std::string_view key) {
  Row& row = rows().load(std::string(prefix_).append(key), shard_);
  if (row.exists()) --size;
  rows().erase(row);
}

std::vector<EncodedRow> Entries::range(std::string_view from, std::string_view to) const {
  std::vector<EncodedRow> all;
  if (size == 0) return all;
  rows().scan({shard_, std::string(prefix_).append(from),
               to.empty() ? prefix_end(prefix_) : std::string(prefix_).append(to)},
              [&](const Row& row) {
                all.push_back({row.key().substr(prefix_.size()), row.value()});
                return true;
              });
  return all;
}

std::size_t Entries::erase_some() {
  std::size_t erased = 0;
  if (is_list_) {
    std::vector<std::string> keys(std::min<std::size_t>(size, kErasedAtOnce));
    for (std::string& key : keys) key = key_at(static_cast<std::int64_t>(erased++));
    rows().erase_present(keys, shard_);
    size -= std::ssize(keys);
    first = size == 0 ? 0 : first + std::ssize(keys);
  } else if (size > 0) {
    rows().scan({shard_, prefix_, prefix_end(prefix_)}, [&](Row& row) {
      rows().erase(row);
      return ++erased < kErasedAtOnce;
    });
    size = erased < kErasedAtOnce ? 0 : size - static_cast<std::int64_t>(erased);
  }
  return erased;
}

void Entries::clear() {
  while (size > 0) erase_some();
}

}  // namespace tine::detail
