#include <fmt/core.h>

#include "session.hpp"
#include "tine/detail/zookeeper_erasure.hpp"

namespace tine::detail {
namespace zookeeper {
namespace {

void erase_tree(Session& session, const std::string& path) {
  const Reply list = session.await(session.children(path), call_deadline());
  for (const std::string& name : list.children) {
    erase_tree(session, path + "/" + name);
  }
  const int code = session.await(session.remove(path), call_deadline()).code;
  if (code == ZOK || code == ZNONODE) return;
  throw Error(fmt::format("cannot delete ZooKeeper node {}: {}", path, zerror(code)));
}

}  // namespace
}  // namespace zookeeper

void erase_zookeeper_path(std::string_view address, const ZooKeeperSettings& settings) {
  const zookeeper::Target target = zookeeper::read_target(address, settings);
  zookeeper::Session session(target);
  zookeeper::erase_tree(session, target.path);
}

}  // namespace tine::detail
