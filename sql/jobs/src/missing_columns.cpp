#include "missing_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tine/detail/json_read.hpp"
#include "tine/detail/json_shapes.hpp"
#include "tine/detail/log.hpp"
#include "tine/formats/text.hpp"

namespace tine::sql {
namespace {

using namespace detail;

constexpr int kSampledRecords = 100;
constexpr std::size_t kShownFields = 20;

std::vector<std::string> field_names(std::string_view json) {
  std::vector<std::string> names;
  constexpr JsonRead kAddName = [](const JsonNode& field, void* all) {
    try {
      static_cast<std::vector<std::string>*>(all)->emplace_back(json_key(field));
    } catch (const Error&) {
      // No column has a name that is not UTF-8.
    }
  };
  JsonParser().parse(
      json, JsonParser::Writer::anyone,
      [](const JsonNode& root, void* all) { json_object(root, kAddName, all); }, &names);
  return names;
}

}  // namespace

bool MissingColumns::note(std::string_view json, std::span<const Type> columns,
                          const std::vector<bool>& used) {
  const std::lock_guard lock(mutex_);
  if (records_++ == 0) {
    for (std::size_t at = 0; at < columns.size(); ++at) {
      if (used.at(at)) missing_.push_back(columns[at].field);
    }
  }
  if (missing_.empty()) return false;
  for (const std::string& field : field_names(json)) {
    const auto is_same = [&](const std::string& column) { return same_name(column, field); };
    std::erase_if(missing_, is_same);
    if (other_fields_.size() < kShownFields && std::ranges::none_of(columns, is_same, &Type::field))
      other_fields_.insert(excerpt(field));
  }
  if (records_ == kSampledRecords) warn();
  return !missing_.empty();
}

void MissingColumns::warn() {
  const std::vector<std::string> missing = std::exchange(missing_, {});
  if (other_fields_.empty()) return;
  for (const std::string& column : missing) {
    log_warning(fmt::format(
        "source \"{}\": the column \"{}\" has been NULL so far, since no record had such a field. "
        "If it is misspelt, the fields that are not columns include {}",
        source_, column, fmt::join(other_fields_, ", ")));
  }
}

}  // namespace tine::sql
