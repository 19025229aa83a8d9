#pragma once

#include <cstring>

#include "tine/detail/view.hpp"

namespace tine::detail {

/// One key of a state, whether or not it has a value. It stays in place until its batch ends.
class Row {
 public:
  std::string_view key() const { return {bytes(), key_size_}; }
  Shard shard() const { return shard_; }
  bool exists() const { return exists_; }
  /// Valid until the row is next written.
  std::string_view value() const { return {value_bytes(), value_size_}; }
  Time due() const { return due_; }

  /// The operator's own, to find its working copy of the row. It must leave it 0 after a batch.
  std::uint32_t note = 0;

 private:
  friend class DueQueue;
  friend class RowCache;

  // The key follows the row in memory. After it comes the value or, once the value has outgrown
  // that room, a pointer to it.
  char* bytes() const { return const_cast<char*>(reinterpret_cast<const char*>(this + 1)); }
  char* value_bytes() const {
    char* value = bytes() + key_size_;
    if (spilled_) std::memcpy(&value, bytes() + key_size_, sizeof(char*));
    return value;
  }

  /// The low bits of the last txid that wrote it.
  std::uint32_t written_ = 0;
  Time due_ = kNotDue;
  std::uint32_t key_size_ = 0;
  std::uint32_t value_size_ = 0;
  std::uint32_t capacity_ = 0;
  std::uint32_t age_index_ = 0;
  std::uint32_t due_index_ = 0;
  Shard shard_ = 0;
  /// The bytes after the key.
  std::uint8_t room_ = 0;
  bool exists_ : 1 = false;
  bool spilled_ : 1 = false;
  bool dirty_ : 1 = false;
  bool used_ : 1 = false;
  /// It is in its cache's `erased_`.
  bool listed_ : 1 = false;
  /// `foresee` brought it in, so its first `load` is no sign of use.
  bool foreseen_ : 1 = false;
};

}  // namespace tine::detail
