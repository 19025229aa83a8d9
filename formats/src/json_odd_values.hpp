#pragma once

#include <simdjson.h>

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

/// The digits of a document's numbers as they were written, which the parser does not keep.
class NumberTexts {
 public:
  NumberTexts(simdjson::dom::element root, std::string_view json) { add(root, json); }

  std::string_view of(simdjson::dom::element number) const;

 private:
  void add(simdjson::dom::element value, std::string_view& json);

  /// By their places in the parsed document, which rise.
  std::vector<std::pair<std::size_t, std::string_view>> texts_;
};

}  // namespace tine::detail
