#include "tine/detail/client_watch.hpp"

#include <utility>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

thread_local std::function<bool()> client_has_left;

}  // namespace

ClientWatch::ClientWatch(std::function<bool()> has_left)
    : outer_(std::exchange(client_has_left, std::move(has_left))) {}

ClientWatch::~ClientWatch() { client_has_left = std::move(outer_); }

void check_client_waits() {
  if (client_has_left && client_has_left()) {
    throw Error("the client closed its end of the connection while the query waited");
  }
}

}  // namespace tine::detail
