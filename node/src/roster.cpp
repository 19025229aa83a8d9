#include "roster.hpp"

#include <utility>

namespace tine::node {
namespace {

const std::string kTable = "jobs";
constexpr std::string_view kTablePlace = "the table of jobs in ZooKeeper";

}  // namespace

Roster::Roster(detail::RegistryFactory open)
    : open_(std::move(open)), session_(open_([this] { wake(); })) {}

std::shared_ptr<detail::Registry> Roster::session() const {
  const std::lock_guard lock(mutex_);
  if (!session_) throw Retry("the node is stopping");
  return session_;
}

std::string Roster::cluster() {
  const auto value = session()->read(kTable);
  return value ? restored<Table>(value->bytes, kTablePlace).cluster : "";
}

void Roster::found(const std::string& cluster) {
  session()->write(kTable, stored(Table{cluster}), std::nullopt);
}

void Roster::announce(const NodeStatus& status) {
  if (session()->expired()) {
    // The old one ends outside the lock, which its callback takes.
    std::shared_ptr<detail::Registry> other = open_([this] { wake(); });
    const std::lock_guard lock(mutex_);
    session_.swap(other);
    announced_.clear();
  }
  std::string bytes = stored(status);
  if (bytes == announced_) return;
  announced_.clear();
  session()->join(bytes);
  announced_ = std::move(bytes);
}

void Roster::leave() {
  std::shared_ptr<detail::Registry> last;
  const std::lock_guard lock(mutex_);
  session_.swap(last);
}

std::shared_ptr<const Overview> Roster::read() {
  const auto registry = session();
  const auto value = registry->read(kTable);
  if (!value) throw Error(fmt::format("{} has gone; restore it", kTablePlace));
  auto overview = std::make_shared<Overview>();
  overview->table = restored<Table>(value->bytes, kTablePlace);
  overview->version = value->version;
  for (const auto& [id, bytes] : registry->members()) {
    auto node = restored<NodeStatus>(bytes, "a node's entry in ZooKeeper");
    // The session of a node that was killed outlasts its restart.
    std::erase_if(overview->nodes, [&](const NodeStatus& older) { return older.id == node.id; });
    overview->nodes.push_back(std::move(node));
  }
  const std::lock_guard lock(mutex_);
  if (overview->version >= latest_->version) latest_ = overview;
  return overview;
}

std::shared_ptr<const Overview> Roster::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

bool Roster::try_change(Overview seen, const std::function<void(Overview&)>& edit) {
  ++seen.table.revision;
  const std::string unchanged = stored(seen.table);
  edit(seen);
  const std::string bytes = stored(seen.table);
  if (bytes == unchanged) return true;
  const bool written = session()->write(kTable, bytes, seen.version).has_value();
  wake();
  return written;
}

void Roster::change(const std::function<void(Overview&)>& edit) {
  while (!try_change(*read(), edit)) {
  }
}

void Roster::pause(Duration most) {
  std::unique_lock lock(mutex_);
  woken_.wait_for(lock, most, [&] { return std::exchange(has_news_, false); });
}

void Roster::wake() {
  const std::lock_guard lock(mutex_);
  has_news_ = true;
  woken_.notify_all();
}

}  // namespace tine::node
