#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "handles.hpp"
#include "properties.hpp"
#include "token.hpp"

namespace tine::detail::kafka {

/// Renews an OAUTHBEARER token on a thread of its own, and gives it to every client that uses it.
/// Thread-safe.
class TokenKeeper {
 public:
  /// Null unless the properties name a file or command for the token.
  static std::shared_ptr<TokenKeeper> of(const Properties& properties);

  explicit TokenKeeper(const Properties& properties);

  void enrol(rd_kafka_t* client);
  void dismiss(rd_kafka_t* client);

  /// Throws Error if the latest try failed, and no token from before is still good.
  void check() const;

 private:
  void keep(const std::stop_token& stop);
  void give(rd_kafka_t* client) const;

  const std::string file_;
  const std::string command_;
  /// Each name, and then its value.
  const std::vector<std::string> extensions_;

  mutable std::mutex mutex_;
  std::set<rd_kafka_t*> clients_;
  std::optional<Token> token_;
  std::string failure_;
  std::jthread thread_;
};

}  // namespace tine::detail::kafka
