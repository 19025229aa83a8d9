#include "tine/detail/wording.hpp"

#include <atomic>

namespace tine::detail {
namespace {

std::atomic<bool> is_worded_for_sql = false;

}  // namespace

void word_for_sql() { is_worded_for_sql = true; }

std::string_view worded(std::string_view for_cpp, std::string_view for_sql) {
  return is_worded_for_sql ? for_sql : for_cpp;
}

}  // namespace tine::detail
