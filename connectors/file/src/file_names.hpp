#pragma once

#include <string>
#include <string_view>

// What the names of input files say. Each is a path from the input's directory.
namespace tine::detail {

/// A dot file, or a marker or working folder of Hadoop's kind, such as _SUCCESS or _temporary.
bool is_ignored_name(std::string_view name);

/// Without .gz or .zst.
std::string unpacked_name(std::string_view name);

/// "app.log" for app.log.1, app.log.2.gz, app.1.log, app.log-20250303 and app-20250303.log. Any
/// other name stays, but for .gz or .zst.
std::string live_name(std::string_view name);

/// Numbers in names go by value. Rotated files of a .log, or of any file in `is_listed`, come
/// before it, oldest first.
struct ReadingOrder {
  template <class IsListed>
  ReadingOrder(const std::string& name, IsListed is_listed) : log(live_name(name)), own(name) {
    if (!log.ends_with(".log") && !is_listed(log)) log = name;
  }
  bool operator<(const ReadingOrder& other) const;

  std::string log;
  std::string own;
};

}  // namespace tine::detail
