#pragma once

#include <array>

#include "tine/detail/operator.hpp"

namespace tine::detail {

/// Gathers a kernel's EncodedRows, and emits them in chunks, through `decode` if there is one.
class Results {
 public:
  Results(Operator& owner, const Own<Transforming>& decode, std::size_t output = 0);

  /// Append the row's value to what this returns, then call `end_row`. The key must last till then.
  std::string& begin_row(std::string_view key);
  void end_row(const Meta& meta);
  /// The same, faster: `write(at)` writes a value of at most so many bytes, and returns its end.
  template <class Write>
  void add_row(std::string_view key, std::size_t most, const Meta& meta, Write write) {
    char* const value = write_bytes(bytes_.room(key.size() + most), key);
    bytes_.end_at(value);
    ends_[2 * size_] = bytes_.size();
    bytes_.end_at(write(value));
    ends_[2 * size_ + 1] = bytes_.size();
    metas_[size_] = meta;
    if (++size_ == kChunkItems || bytes_.size() >= kMaxChunkBytes) flush();
  }
  void flush();

 private:
  static constexpr std::size_t kMaxChunkBytes = std::size_t{256} << 10;

  Operator& owner_;
  Own<Transforming> decode_;
  std::size_t output_;
  std::string_view begun_key_;
  std::string begun_value_;
  /// Each row's key, and then its value.
  Buffer bytes_;
  std::size_t size_ = 0;
  std::array<std::size_t, 2 * kChunkItems> ends_{};
  std::array<Meta, kChunkItems> metas_;
  std::array<Item<EncodedRow>, kChunkItems> rows_{};
  std::optional<Output> decoded_;
};

/// Has a table give its next stored rows as new ones, if a fill wants that. Returns whether it
/// does.
bool replay_table(Operator& table, const StateSpec& spec, Results& changes);

/// Appends an optional in the encoding of values.
void put_optional(std::string& out, const std::optional<std::string_view>& value);

}  // namespace tine::detail
