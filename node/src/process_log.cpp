#include "process_log.hpp"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <sstream>

namespace tine::node {
namespace {

constexpr std::uint64_t kLogBytes = std::uint64_t{32} << 20;

fs::path older(const fs::path& log) { return log.string() + ".1"; }

/// A job's own lines are "TIME LEVEL: MESSAGE". Empty for any other line.
std::string_view level_of(std::string_view line) {
  constexpr std::string_view kTime = "0000-00-00T00:00:00.000Z ";
  const auto fits = [](char shape, char c) {
    return shape == '0' ? c >= '0' && c <= '9' : c == shape;
  };
  if (!std::ranges::equal(kTime, line.substr(0, kTime.size()), fits)) return {};
  line.remove_prefix(kTime.size());
  return line.substr(0, line.find(':'));
}

/// What a job logged before its error, but for warnings, would only bury it.
std::string from_first_error(const std::string& text) {
  std::istringstream lines(text);
  std::string warnings;
  std::size_t start = 0;
  for (std::string line; std::getline(lines, line); start += line.size() + 1) {
    if (level_of(line) == "error") return warnings + text.substr(start);
    if (level_of(line) == "warning") warnings += line + "\n";
  }
  return text;
}

}  // namespace

bool rotate_log(const fs::path& log) {
  if (size_of(log) < kLogBytes) return false;
  // The child keeps its descriptor, so the file is copied and emptied.
  std::error_code full;
  fs::copy_file(log, older(log), fs::copy_options::overwrite_existing, full);
  fs::resize_file(log, 0);
  return true;
}

std::string log_tail(const fs::path& log, std::size_t lines, std::uint64_t most) {
  std::string text = read_end(log, most);
  text.insert(0, read_end(older(log), most - text.size()));
  return std::string(last_lines(text, lines));
}

std::string last_words(const fs::path& log, std::uint64_t offset) {
  constexpr std::uint64_t kBytes = 3000;
  constexpr std::size_t kLines = 20;
  const std::uint64_t size = size_of(log);
  const std::string end = read_end(log, std::min(kBytes, size - std::min(size, offset)));
  const std::string text =
      boost::trim_copy(boost::locale::conv::utf_to_utf<char>(std::string(last_lines(end, kLines))));
  return text.empty() ? "" : ":\n" + from_first_error(text);
}

}  // namespace tine::node
