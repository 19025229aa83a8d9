#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tine::detail {

/// A JSON text with a stand-in string for each value that simdjson refuses: a number beyond its
/// range, a bare NaN or Infinity, and a string that is not Unicode text. Such a value then fails a
/// record only if it is read. simdjson's On-Demand reader would pass over broken structure too, and
/// refuse a whole text for one byte that is not UTF-8.
class OddValues {
 public:
  explicit OddValues(std::string_view json);

  bool empty() const { return originals_.empty(); }
  const std::string& text() const { return text_; }
  /// What was written in place of this string of `text`, if it is a stand-in.
  std::optional<std::string_view> original(std::string_view string) const;

 private:
  std::string text_;
  std::vector<std::string_view> originals_;
};

}  // namespace tine::detail
