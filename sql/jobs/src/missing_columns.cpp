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

bool MissingColumns::note(std::string_view json, const std::vector<std::string>& columns) {
  const std::lock_guard lock(mutex_);
  if (records_ == 0) missing_ = columns;
  if (missing_.empty()) return false;
  std::vector<std::string> fields = field_names(json);
  std::erase_if(missing_, [&](const std::string& column) {
    return std::ranges::any_of(fields, [&](const auto& field) { return same_name(column, field); });
  });
  if (++records_ < kSampledRecords) return true;
  fields.resize(std::min(fields.size(), kShownFields));
  for (std::string& field : fields) field = excerpt(field);
  for (const std::string& column : std::exchange(missing_, {})) {
    log_warning(fmt::format(
        "source \"{}\": the column \"{}\" has been NULL so far, since none of {} records has "
        "such a field. If it is misspelt, the fields of the last one include [{}]",
        source_, column, kSampledRecords, fmt::join(fields, ", ")));
  }
  return false;
}

}  // namespace tine::sql
