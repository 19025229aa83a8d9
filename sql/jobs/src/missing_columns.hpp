#pragma once

#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tine/sql/row_json.hpp"

namespace tine::sql {

/// Warns of each used column that a source's first JSON records all lack, if they have a field that
/// is no column. A record may leave a column out, so a misspelt one is no error. The threads of a
/// source share one.
class MissingColumns {
 public:
  explicit MissingColumns(std::string source) : source_(std::move(source)) {}
  MissingColumns(const MissingColumns&) = delete;
  /// Warns now if the input was short.
  ~MissingColumns() { warn(); }

  /// Takes a sound record. Returns whether it wants more.
  bool note(std::string_view json, std::span<const Type> columns, const std::vector<bool>& used);

 private:
  void warn();

  const std::string source_;
  std::mutex mutex_;
  int records_ = 0;
  std::vector<std::string> missing_;
  std::set<std::string> other_fields_;
};

}  // namespace tine::sql
