#include "file_names.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

namespace tine::detail {
namespace {

constexpr std::string_view kDigits = "0123456789";
/// What Hadoop, Spark and Delta Lake put beside their output.
constexpr std::array kMarkers{"_temporary", "_metadata", "_common_metadata", "_spark_metadata",
                              "_delta_log", "_started_", "_committed_"};

/// The N of app.log.N, or empty.
std::string_view last_number_in(std::string_view name) {
  constexpr std::size_t kLongest = 4;
  const std::string_view number = name.substr(std::min(name.rfind('.'), name.size() - 1) + 1);
  const bool fits = number.size() <= kLongest && number.find_first_not_of(kDigits) == number.npos;
  return fits ? number : "";
}

/// The same, or the N of app.N.log. It is a part of `name`.
std::string_view generation_in(std::string_view name) {
  const std::string_view last = last_number_in(name);
  if (!last.empty()) return last;
  // Not a year, nor a number that is padded to sort.
  const std::string_view inner = last_number_in(name.substr(0, name.rfind('.')));
  return inner.size() < 4 && !inner.starts_with('0') ? inner : "";
}

/// Without an ending such as -20250303, .2025-03-03_09 or -1740992400.
std::string_view undated(std::string_view name) {
  constexpr std::ptrdiff_t kDateDigits = 8;
  constexpr std::ptrdiff_t kEpochDigits = 10;
  const std::size_t tail = name.find_last_not_of("0123456789._-") + 1;
  for (std::size_t at = tail; at + 2 < name.size(); ++at) {
    const std::string_view date = name.substr(at + 1);
    const auto is_digit = [](char c) { return kDigits.find(c) != kDigits.npos; };
    const std::ptrdiff_t digits = std::ranges::count_if(date, is_digit);
    const bool is_date =
        (date.starts_with("20") && digits >= kDateDigits) ||
        (date.starts_with('1') && digits == kEpochDigits && date.size() == kEpochDigits);
    if (at > 0 && !is_digit(name[at]) && is_date) {
      return name.substr(0, at);
    }
  }
  return name;
}

}  // namespace

bool is_ignored_name(std::string_view name) {
  if (!name.starts_with('_')) return name.starts_with('.');
  const std::string_view unnumbered = name.substr(0, name.find_last_not_of(kDigits) + 1);
  return name.find_first_not_of("_ABCDEFGHIJKLMNOPQRSTUVWXYZ") == name.npos ||
         std::ranges::count(kMarkers, unnumbered.ends_with('_') ? unnumbered : name) > 0;
}

std::string unpacked_name(std::string_view name) {
  for (const std::string_view ending : {".gz", ".zst", ".zstd"}) {
    if (name.ends_with(ending)) return std::string(name.substr(0, name.size() - ending.size()));
  }
  return std::string(name);
}

std::string live_name(std::string_view packed) {
  const std::string name = unpacked_name(packed);
  if (const std::string_view log = undated(name); log != name) return std::string(log);
  if (const std::string_view number = generation_in(name); !number.empty()) {
    return std::string(name).erase(number.data() - name.data() - 1, number.size() + 1);
  }
  const std::size_t extension = std::min(name.rfind('.'), name.size());
  return std::string(undated(std::string_view(name).substr(0, extension))) + name.substr(extension);
}

bool ReadingOrder::operator<(const ReadingOrder& other) const {
  if (log != other.log) return strverscmp(log.c_str(), other.log.c_str()) < 0;
  const auto age = [](const ReadingOrder& file) {
    const std::string number(generation_in(unpacked_name(file.own)));
    return std::tuple(file.own == file.log, number.empty() ? 0 : -std::stoi(number), file.own);
  };
  return age(*this) < age(other);
}

}  // namespace tine::detail
