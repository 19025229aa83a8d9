#include "registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "session.hpp"
#include "tine/detail/checksummed.hpp"
#include "tine/error.hpp"

// The nodes under a job's path:
//   values/NAME      a value and its checksum. Its version is the id of the transaction that last
//                    wrote it.
//   members/SESSION  ephemeral. The member's id is that of the transaction that created it.
// ZooKeeper's transaction ids only rise, whatever is deleted.
namespace tine::detail {
namespace zookeeper {
namespace {

constexpr std::chrono::seconds kLeavingPatience{1};

std::string escaped(std::string_view name) {
  std::string text;
  for (const unsigned char c : name) {
    text += std::isalnum(c) != 0 || c == '-' || c == '_' ? std::string(1, static_cast<char>(c))
                                                         : fmt::format("%{:02x}", c);
  }
  return text;
}

/// The request may or may not have been served.
bool is_lost(int code) {
  return code == ZCONNECTIONLOSS || code == ZOPERATIONTIMEOUT || code == ZSESSIONEXPIRED ||
         code == ZSESSIONMOVED || code == ZINVALIDSTATE || code == ZCLOSING || code == ZTHROTTLEDOP;
}

class ZooKeeperRegistry final : public Registry {
 public:
  ZooKeeperRegistry(const Target& target, std::function<void()> changed, int last_count)
      : target_(target),
        last_count_(last_count),
        acl_(target.credentials.empty() ? ZOO_OPEN_ACL_UNSAFE : ZOO_CREATOR_ALL_ACL),
        session_(target) {
    const auto deadline = call_deadline();
    for (const std::string& folder : {values_, members_}) {
      if (!target.read_only) ensure(folder, deadline);
      const Reply reply = ask([&] { return session_.acl(folder); }, deadline);
      if (target.read_only && reply.code == ZNONODE) continue;
      check(reply, folder);
      if (reply.open && !target.credentials.empty()) {
        throw Error(fmt::format(
            "{} is open to anyone, since the job first ran without credentials; set a digest ACL "
            "on all its nodes, or leave out the credentials file",
            describe(folder)));
      }
    }
    session_.watch(members_, std::move(changed));
  }

  /// Closing the session would not do. If a watch fires just then, the client resets the connection
  /// before the server has read its farewell, and the member stays until the session times out.
  ~ZooKeeperRegistry() override {
    if (self_ == 0) return;
    try {
      ask([&] { return session_.remove(own_node()); }, Clock::now() + kLeavingPatience);
    } catch (const Retry&) {
      // It goes with the session.
    }
  }

  std::optional<Value> read(const std::string& name) override {
    const std::string path = values_ + "/" + escaped(name);
    Reply reply = ask_current([&] { return session_.get(path); }, call_deadline());
    if (reply.code == ZNONODE) return std::nullopt;
    check(reply, path);
    if (!without_checksum(reply.bytes)) {
      throw Error(fmt::format(
          "{} is damaged, or was not written by Tine: it fails its checksum. Check the path of "
          "--cluster, or restore ZooKeeper",
          describe(path)));
    }
    reply.bytes.resize(reply.bytes.size() - kChecksumBytes);
    return Value{std::move(reply.bytes), remember(path, reply.stat)};
  }

  std::optional<Version> write(const std::string& name, std::string_view bytes,
                               std::optional<Version> expected) override {
    const std::string path = values_ + "/" + escaped(name);
    check_size(bytes, path);
    const auto deadline = call_deadline();
    const std::string stored = with_checksum(std::string(bytes));
    const Reply reply =
        expected ? overwrite(path, stored, *expected, deadline) : create(path, stored, deadline);
    if (reply.code == ZBADVERSION || reply.code == ZNONODE || reply.code == ZNODEEXISTS) {
      return std::nullopt;
    }
    check(reply, path);
    return remember(path, reply.stat);
  }

  MemberId join(std::string_view bytes) override {
    const std::string path = own_node();
    check_size(bytes, path);
    const auto deadline = call_deadline();
    const std::lock_guard lock(joining_);
    Reply reply{ZNODEEXISTS};
    if (self_ == 0) {
      const auto create = [&] { return session_.create(path, bytes, acl_, ZOO_EPHEMERAL); };
      while ((reply = ask(create, deadline)).code == ZNONODE) ensure(members_, deadline);
    }
    if (reply.code == ZNODEEXISTS) {
      reply = ask([&] { return session_.set(path, bytes, -1); }, deadline);
    }
    if (reply.code == ZNONODE) session_.abandon("its member node was deleted");
    check(reply, path);
    return self_ = MemberId(static_cast<std::uint64_t>(reply.stat.czxid));
  }

  std::vector<std::pair<MemberId, std::string>> members() override {
    const auto deadline = call_deadline();
    const MemberId self = self_;
    const Reply list = ask_current([&] { return session_.children(members_); }, deadline);
    if (list.code != ZNONODE) check(list, members_);
    std::vector<Session::Request> requests;
    requests.reserve(list.children.size());
    for (const std::string& name : list.children) {
      requests.push_back(session_.get(members_ + "/" + name, true));
    }
    std::vector<std::pair<MemberId, std::string>> found;
    for (const auto& request : requests) {
      Reply reply = session_.await(request, deadline);
      if (reply.code == ZNONODE) continue;
      check(reply, members_);
      if (reply.stat.ephemeralOwner != 0)
        found.emplace_back(static_cast<std::uint64_t>(reply.stat.czxid), std::move(reply.bytes));
    }
    if (self != 0 &&
        std::ranges::count(found, self, &std::pair<MemberId, std::string>::first) == 0) {
      session_.abandon("its member node was deleted");
    }
    std::ranges::sort(found);
    return found;
  }

  bool evict(MemberId member) override {
    const auto deadline = call_deadline();
    const Reply list = ask([&] { return session_.children(members_); }, deadline);
    check(list, members_);
    for (const std::string& name : list.children) {
      // The name is its session's, so no later member can have it.
      const std::string path = members_ + "/" + name;
      const Reply found = ask([&] { return session_.stat(path); }, deadline);
      if (found.code != ZOK || MemberId(static_cast<std::uint64_t>(found.stat.czxid)) != member)
        continue;
      const Reply removed = ask([&] { return session_.remove(path); }, deadline);
      if (removed.code != ZNONODE) check(removed, path);
      return removed.code == ZOK;
    }
    return false;
  }

  bool expired() const override { return session_.expired(); }

 private:
  using Send = std::function<Session::Request()>;

  /// The name is the session's, so asking twice makes one node.
  std::string own_node() const {
    return fmt::format("{}/{:016x}", members_, std::uint64_t(session_.id()));
  }

  Reply ask_once(const Send& send, Clock::time_point deadline) {
    session_.await_connection(deadline);
    return session_.await(send(), deadline);
  }

  /// For a request that may be served twice.
  Reply ask(const Send& send, Clock::time_point deadline) {
    while (true) {
      if (Reply reply = ask_once(send, deadline); !is_lost(reply.code)) return reply;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  /// For a read, which a server that lags behind its leader must not answer.
  Reply ask_current(const Send& send, Clock::time_point deadline) {
    check(ask([&] { return session_.sync(target_.path); }, deadline), target_.path);
    return ask(send, deadline);
  }

  Reply create(const std::string& path, std::string_view bytes, Clock::time_point deadline) {
    while (true) {
      Reply reply = ask_once([&] { return session_.create(path, bytes, acl_); }, deadline);
      if (reply.code != ZNONODE) return reply;
      ensure(values_, deadline);
    }
  }

  Reply overwrite(const std::string& path, std::string_view bytes, Version expected,
                  Clock::time_point deadline) {
    Stat known = recall(path);
    if (known.mzxid != expected || expected == 0) {
      Reply now = ask_current([&] { return session_.stat(path); }, deadline);
      if (now.code != ZOK) return now;
      if (now.stat.mzxid != expected) return {ZBADVERSION};
      known = now.stat;
    }
    if (known.version < last_count_) {
      return ask_once([&] { return session_.set(path, bytes, known.version); }, deadline);
    }
    Reply reply =
        ask_once([&] { return session_.replace(path, bytes, acl_, known.version); }, deadline);
    if (reply.code != ZOK) return reply;
    // Others may have written since.
    reply = ask([&] { return session_.stat(path); }, deadline);
    reply.stat.mzxid = reply.stat.czxid;
    reply.stat.version = 0;
    return reply;
  }

  /// Creates a folder and its parents. Other jobs, with other credentials, may share those above
  /// the job's path.
  void ensure(const std::string& path, Clock::time_point deadline) {
    std::array entries{acl_.data[0], ACL{ZOO_PERM_READ | ZOO_PERM_CREATE, ZOO_ANYONE_ID_UNSAFE}};
    const bool shared = path.size() < target_.path.size() && !target_.credentials.empty();
    const ACL_vector acl{shared ? 2 : 1, entries.data()};
    Reply reply;
    while ((reply = ask([&] { return session_.create(path, {}, acl); }, deadline)).code ==
           ZNONODE) {
      ensure(path.substr(0, path.rfind('/')), deadline);
    }
    if (reply.code != ZNODEEXISTS) check(reply, path);
  }

  Version remember(const std::string& path, const Stat& stat) {
    const std::lock_guard lock(mutex_);
    return (seen_[path] = stat).mzxid;
  }

  Stat recall(const std::string& path) {
    const std::lock_guard lock(mutex_);
    return seen_[path];
  }

  std::string describe(const std::string& path) const {
    return fmt::format("ZooKeeper node {} at {}", path, target_.servers);
  }

  /// The server would only close the connection.
  void check_size(std::string_view bytes, const std::string& path) const {
    if (bytes.size() <= kMaxRegistryBytes) return;
    throw Error(fmt::format(
        "cannot write {} bytes to {}: the limit is {}. A ledger grows with the partitions of its "
        "sources and the files of a directory, so move away the files that have been read",
        bytes.size(), describe(path), kMaxRegistryBytes));
  }

  void check(const Reply& reply, const std::string& path) const {
    if (reply.code == ZOK) return;
    const std::string failure = "cannot use " + describe(path) + ": ";
    if (is_lost(reply.code)) throw Retry(failure + zerror(reply.code));
    if (reply.code != ZNOAUTH) throw Error(failure + zerror(reply.code));
    throw Error(failure +
                (target_.credentials.empty()
                     ? "it needs credentials; give the credentials file as --cluster-credentials"
                     : "it refuses these credentials; give the USER:PASSWORD that the "
                       "job first ran with"));
  }

  const Target target_;
  const std::string values_ = target_.path + "/values";
  const std::string members_ = target_.path + "/members";
  const int last_count_;
  const ACL_vector acl_;

  std::mutex mutex_;
  /// The latest that this session has seen of each value, which spares a write a read.
  std::map<std::string, Stat> seen_;
  std::mutex joining_;
  std::atomic<MemberId> self_;
  Session session_;
};

}  // namespace

std::unique_ptr<Registry> open_registry(const Target& target, std::function<void()> changed,
                                        int last_count) {
  return std::make_unique<ZooKeeperRegistry>(target, std::move(changed), last_count);
}

}  // namespace zookeeper

RegistryFactory zookeeper_registry(std::string_view address, ZooKeeperSettings settings) {
  return [target = zookeeper::read_target(address, settings)](std::function<void()> changed) {
    return zookeeper::open_registry(target, std::move(changed));
  };
}

}  // namespace tine::detail
