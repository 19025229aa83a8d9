#pragma once

#include <string_view>

// A message's remedy is in the language that the process's job is written in.
namespace tine::detail {

/// Holds for the whole process.
void word_for_sql();

std::string_view worded(std::string_view for_cpp, std::string_view for_sql);

}  // namespace tine::detail
