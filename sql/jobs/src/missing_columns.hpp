#pragma once

#include <mutex>
#include <string>
#include <vector>

namespace tine::sql {

/// Warns of each column that none of a source's first JSON records has. A record may leave a column
/// out, so a misspelt one is no error. The threads of a source share one.
class MissingColumns {
 public:
  explicit MissingColumns(std::string source) : source_(std::move(source)) {}

  /// Takes a sound record, and the columns that queries use. Returns whether it wants more.
  bool note(std::string_view json, const std::vector<std::string>& columns);

 private:
  const std::string source_;
  std::mutex mutex_;
  int records_ = 0;
  std::vector<std::string> missing_;
};

}  // namespace tine::sql
