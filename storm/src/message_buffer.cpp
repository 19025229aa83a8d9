#include "message_buffer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tine/error.hpp"
#include "tine/formats/text.hpp"

namespace tine::storm {
namespace {

constexpr std::size_t kMaxMessageBytes = std::size_t{16} << 20;

}  // namespace

void MessageBuffer::append(std::string_view bytes) {
  received_.erase(0, start_);
  searched_ -= std::exchange(start_, 0);
  received_ += bytes;
}

std::optional<std::string_view> MessageBuffer::next() {
  const std::string_view all = received_;
  const std::size_t first = all.find_first_not_of(" \t\r\n", start_);
  if (first == all.npos) {
    start_ = searched_ = all.size();
    return std::nullopt;
  }
  if (all[first] != '{') {
    throw Error(fmt::format("it printed {}, which is no message of the multilang protocol",
                            detail::excerpt(all.substr(first))));
  }
  for (searched_ = std::max(searched_, first); searched_ < all.size();) {
    const std::size_t stop = std::min(all.find('\n', searched_), all.size() - 1);
    searched_ = stop + 1;
    const std::string_view message = all.substr(first, searched_ - first);
    if (!message.ends_with("\nend\n") && !message.ends_with("\nend\r\n")) continue;
    start_ = searched_;
    return message.substr(0, message.rfind("end"));
  }
  if (all.size() - first > kMaxMessageBytes) throw Error("its message passes the limit of 16 MiB");
  return std::nullopt;
}

}  // namespace tine::storm
