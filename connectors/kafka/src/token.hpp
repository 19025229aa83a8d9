#pragma once

#include <stop_token>
#include <string>

#include "tine/time.hpp"

// Where an OAUTHBEARER token comes from. No message shows any of it.
namespace tine::detail::kafka {

struct Token {
  std::string value;
  Time expires;
  /// Whether `expires` is only assumed.
  bool is_undated = false;
};

/// `text` is the bare token, or a JSON object that has it. Throws Error, also if it has expired.
Token parse_token(std::string_view text, Time now);

// These return what `parse_token` takes, or throw Error.
std::string read_token_file(const std::string& path);
std::string run_token_command(const std::string& command, const std::stop_token& stop);

}  // namespace tine::detail::kafka
