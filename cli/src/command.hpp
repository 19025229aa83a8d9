#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tine/detail/endpoint.hpp"
#include "tine/detail/query.hpp"
#include "tine/detail/tls.hpp"

namespace tine::cli {

/// One run of `tine`, as its command line asks.
struct Command {
  enum class Verb { dump, query, call, describe, rescale };

  Verb verb = Verb::describe;
  /// One of these two says where the job is.
  std::string data;
  std::optional<detail::Endpoint> connect;
  detail::Tls tls;

  /// The state or function. A dump with none describes the directory.
  std::string name;
  /// Keys, or the words of a call's arguments.
  std::vector<std::string> words;
  std::optional<detail::ScanRange> range;
  /// 0 unless the largest values are wanted.
  std::uint32_t top = 0;
  std::string by;
  std::uint32_t row_limit = 100'000;
  std::uint32_t workers = 0;
  detail::ReadOptions read;
};

/// Gives nothing if it printed help instead. Throws tine::Error for a mistake.
std::optional<Command> parse_command(std::vector<std::string> arguments);

/// Prints the result to stdout.
void perform(const Command& command);

}  // namespace tine::cli
