#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tine::storm {

/// Cuts what a child prints into messages, each of which ends in a line "end".
class MessageBuffer {
 public:
  void append(std::string_view bytes);

  /// The next whole message, valid until `append`. Throws tine::Error if there can never be one.
  std::optional<std::string_view> next();

 private:
  std::string received_;
  /// Where the next message starts, and how far its end has been sought.
  std::size_t start_ = 0;
  std::size_t searched_ = 0;
};

}  // namespace tine::storm
