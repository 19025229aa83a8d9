#pragma once

#include "tine/detail/operator.hpp"

namespace tine::detail {

/// Gathers a kernel's EncodedRows, and emits them in chunks, through `decode` if there is one.
class Results {
 public:
  Results(Operator& owner, const Own<Transforming>& decode, std::size_t output = 0);

  /// Append the row's value to what this returns, then call `end_row`.
  std::string& begin_row(std::string_view key);
  void end_row(const Meta& meta);
  void flush();

 private:
  Operator& owner_;
  Own<Transforming> decode_;
  std::size_t output_;
  /// Each row's key, and then its value.
  Pieces pieces_;
  std::vector<Meta> metas_;
  std::vector<Item<EncodedRow>> rows_;
  std::optional<Output> decoded_;
};

/// Appends an optional in the encoding of values.
void put_optional(std::string& out, const std::optional<std::string_view>& value);

}  // namespace tine::detail
