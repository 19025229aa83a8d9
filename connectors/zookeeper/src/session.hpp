#pragma once

#include <zookeeper/zookeeper.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "target.hpp"

namespace tine::detail::zookeeper {

using Clock = std::chrono::steady_clock;

/// Until when a call that begins now may wait.
inline Clock::time_point call_deadline() { return Clock::now() + std::chrono::seconds(4); }

struct Reply {
  int code = ZOK;
  Stat stat{};
  std::string bytes;
  std::vector<std::string> children;
  /// Its ACL lets anyone write.
  bool open = false;
};

/// One ZooKeeper session, whose waits all end. Requests are served in the order that they are sent.
/// Safe on any thread.
class Session {
 public:
  struct Call;
  using Request = std::shared_ptr<Call>;

  /// Throws Retry if no server answers.
  explicit Session(const Target& target);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// From now on calls `changed`, on a thread of its own, after a watch fires, the children of
  /// `parent` change, the connection is back, or the session ends.
  void watch(std::string parent, std::function<void()> changed);

  std::int64_t id() const { return id_; }
  bool expired() const;
  /// Counts the session as over, whatever the server thinks, and throws Retry.
  [[noreturn]] void abandon(std::string_view why);

  // These two throw Retry at the deadline, or once the session is over.
  void await_connection(Clock::time_point deadline);
  Reply await(const Request& request, Clock::time_point deadline);

  /// Has the server catch up with its leader.
  Request sync(const std::string& path);
  Request get(const std::string& path, bool watch = false);
  Request stat(const std::string& path, bool watch = false);
  Request children(const std::string& path);
  Request acl(const std::string& path);
  Request create(const std::string& path, std::string_view bytes, const ACL_vector& acl,
                 int mode = ZOO_PERSISTENT);
  Request set(const std::string& path, std::string_view bytes, int version);
  Request remove(const std::string& path);
  /// Deletes the node and creates it anew, atomically.
  Request replace(const std::string& path, std::string_view bytes, const ACL_vector& acl,
                  int version);

 private:
  Request send(const std::function<int(Call*)>& start);
  static void complete(const void* call, Reply reply);
  void hear(int type, int state);
  void notify(const std::stop_token& stop, const std::string& parent,
              const std::function<void()>& changed);
  void wait(std::unique_lock<std::mutex>& lock, Clock::time_point deadline,
            const std::function<bool()>& done);

  std::string servers_;
  std::int64_t id_ = 0;
  Duration timeout_{};

  mutable std::mutex mutex_;
  std::condition_variable_any progress_;
  std::condition_variable_any news_;
  /// Empty while connected.
  std::optional<Clock::time_point> cut_off_ = Clock::now();
  /// Why the session is over, or empty.
  std::string ended_;
  bool has_news_ = false;
  std::map<const void*, Request> in_flight_;

  std::unique_ptr<zhandle_t, int (*)(zhandle_t*)> handle_{nullptr, zookeeper_close};
  std::jthread notifier_;
};

}  // namespace tine::detail::zookeeper
