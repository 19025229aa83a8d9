#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace tine::detail {

enum class Permission { none, read, control };

/// The token in a file. Throws Error, without showing it, if it is missing, empty or too short.
std::string read_token(const std::filesystem::path& file);

/// What guards a server's ports. It follows its files as they change.
class Credentials {
 public:
  Credentials() = default;
  /// Either path may be empty.
  Credentials(const std::filesystem::path& token_file,
              const std::filesystem::path& read_token_file);

  bool configured() const { return tokens_ != nullptr; }
  /// What the bearer of `token` may do. It is `none` for any token if nothing is configured.
  Permission grant(std::string_view token) const;

 private:
  struct Tokens;
  std::shared_ptr<const Tokens> tokens_;
};

}  // namespace tine::detail
