#pragma once

#include <fmt/format.h>

#include <boost/algorithm/hex.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "tine/detail/query.hpp"
#include "tine/error.hpp"

namespace tine::cli {

inline void check_output(bool written) {
  if (!written) throw Error(fmt::format("cannot write the output: {}", std::strerror(errno)));
}

inline void print_line(std::string_view line) {
  check_output(fwrite_unlocked(line.data(), 1, line.size(), stdout) == line.size() &&
               putc_unlocked('\n', stdout) != EOF);
}

/// As one line of JSON, in which the rows are called `list`.
inline void print_reply(const detail::QueryReply& reply, std::string_view list) {
  const std::string more =
      reply.next_page.empty()
          ? ""
          : fmt::format(R"(,"next_page":"{}")", boost::algorithm::hex_lower(reply.next_page));
  print_line(fmt::format(R"({{"txid":{},"{}":[{}]{}}})", reply.txid, list,
                         fmt::join(reply.rows, ","), more));
}

}  // namespace tine::cli
