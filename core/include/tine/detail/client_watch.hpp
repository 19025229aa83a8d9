#pragma once

#include <functional>

namespace tine::detail {

/// While it lives, the waits of its thread end if the client that they serve hangs up. Otherwise
/// queries that nobody wants could hold all of a server's connections until they time out.
class ClientWatch {
 public:
  /// With no function it hides an outer watch, for work that must finish once begun.
  explicit ClientWatch(std::function<bool()> has_left = {});
  ClientWatch(const ClientWatch&) = delete;
  ClientWatch& operator=(const ClientWatch&) = delete;
  ~ClientWatch();

 private:
  std::function<bool()> outer_;
};

/// For a thread that has waited a while. Throws Error if its client has hung up, or too many wait.
void check_client_waits();

}  // namespace tine::detail
