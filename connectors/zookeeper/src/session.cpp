#include "session.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "tine/detail/log.hpp"
#include "tine/error.hpp"

namespace tine::detail::zookeeper {
namespace {

/// Only a server can say that a session has expired, so a client that reaches none gives up after
/// this many session timeouts.
constexpr int kTimeoutsCutOff = 2;

/// The client takes a null pointer for "no data", and an empty view may have one.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }
int size_of(std::string_view bytes) { return static_cast<int>(bytes.size()); }
Stat copy_of(const Stat* stat) { return stat == nullptr ? Stat{} : *stat; }

}  // namespace

struct Session::Call {
  Session* session;
  std::optional<Reply> reply;
  /// The client writes here when a transaction ends.
  std::array<zoo_op_result_t, 2> results{};
};

Session::Session(const Target& target) : servers_(target.servers) {
  static std::once_flag muted;
  std::call_once(muted, [] { zoo_set_debug_level(static_cast<ZooLogLevel>(0)); });
  handle_.reset(zookeeper_init(
      servers_.c_str(),
      [](zhandle_t*, int type, int state, const char*, void* self) {
        static_cast<Session*>(self)->hear(type, state);
      },
      static_cast<int>(target.session_timeout.count()), nullptr, this, 0));
  if (!handle_) {
    throw Retry(fmt::format("cannot reach ZooKeeper at {}: {}", servers_,
                            errno == ENOENT || errno == EINVAL
                                ? "a host name does not resolve"
                                : std::generic_category().message(errno)));
  }
  // By default the thread that keeps the session alive resolves every host at each poll, and so
  // waits for DNS. It still resolves them whenever it has no connection.
  zoo_set_servers_resolution_delay(handle_.get(), -1);
  await_connection(call_deadline());
  id_ = zoo_client_id(handle_.get())->client_id;
  timeout_ = Duration(zoo_recv_timeout(handle_.get()));
  if (timeout_ != target.session_timeout) {
    log_warning(fmt::format(
        "ZooKeeper at {} grants a session timeout of {} ms, not {} ms; see its minSessionTimeout "
        "and maxSessionTimeout",
        servers_, timeout_.count(), target.session_timeout.count()));
  }
  if (target.credentials.empty()) return;
  // They go ahead of every later request, on this connection and the next.
  if (const int code = zoo_add_auth(handle_.get(), "digest", target.credentials.data(),
                                    size_of(target.credentials), nullptr, nullptr)) {
    throw Retry(fmt::format("cannot log in to ZooKeeper at {}: {}", servers_, zerror(code)));
  }
}

Session::~Session() = default;

void Session::hear(int type, int state) {
  const std::lock_guard lock(mutex_);
  if (type != ZOO_SESSION_EVENT) {
    has_news_ = true;
  } else if (state == ZOO_CONNECTED_STATE) {
    cut_off_.reset();
    has_news_ = true;
  } else if (state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE) {
    ended_ = state == ZOO_AUTH_FAILED_STATE ? "the server refused the login" : "it expired";
  } else if (!cut_off_) {
    cut_off_ = Clock::now();
  }
  progress_.notify_all();
  news_.notify_all();
}

void Session::watch(std::string parent, std::function<void()> changed) {
  children(parent);
  notifier_ = std::jthread([this, parent = std::move(parent), changed = std::move(changed)](
                               const std::stop_token& stop) { notify(stop, parent, changed); });
}

void Session::notify(const std::stop_token& stop, const std::string& parent,
                     const std::function<void()>& changed) {
  pthread_setname_np(pthread_self(), "tine-zookeeper");
  for (bool over = false; !over;) {
    std::unique_lock lock(mutex_);
    const auto since = cut_off_;
    const auto woken = [&] { return has_news_ || !ended_.empty() || cut_off_ != since; };
    if (!since) {
      news_.wait(lock, stop, woken);
    } else if (!news_.wait_until(lock, stop, *since + kTimeoutsCutOff * timeout_, woken)) {
      ended_ = "no server answered for longer than its timeout";
      progress_.notify_all();
    }
    if (stop.stop_requested()) return;
    over = !ended_.empty();
    if (!std::exchange(has_news_, false) && !over) continue;
    lock.unlock();
    if (!over) {
      // A watch fires once. The first of these is for a parent that is gone.
      stat(parent, true);
      children(parent);
    }
    if (changed) changed();
  }
}

bool Session::expired() const {
  const std::lock_guard lock(mutex_);
  return !ended_.empty();
}

void Session::abandon(std::string_view why) {
  const std::lock_guard lock(mutex_);
  ended_ = why;
  progress_.notify_all();
  news_.notify_all();
  throw Retry(fmt::format("the session with ZooKeeper at {} is over: {}", servers_, ended_));
}

void Session::wait(std::unique_lock<std::mutex>& lock, Clock::time_point deadline,
                   const std::function<bool()>& done) {
  const bool in_time = Clock::now() < deadline && progress_.wait_until(lock, deadline, [&] {
    return !ended_.empty() || done();
  });
  if (!ended_.empty()) {
    throw Retry(fmt::format("the session with ZooKeeper at {} is over: {}", servers_, ended_));
  }
  if (!in_time) throw Retry(fmt::format("no answer from ZooKeeper at {}", servers_));
}

void Session::await_connection(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  wait(lock, deadline, [&] { return !cut_off_; });
}

Reply Session::await(const Request& request, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  wait(lock, deadline, [&] { return request->reply.has_value(); });
  return std::move(*request->reply);
}

Session::Request Session::send(const std::function<int(Call*)>& start) {
  auto call = std::make_shared<Call>(Call{this});
  {
    const std::lock_guard lock(mutex_);
    in_flight_[call.get()] = call;
  }
  if (const int code = start(call.get())) complete(call.get(), {code});
  return call;
}

void Session::complete(const void* call, Reply reply) {
  Session& self = *static_cast<const Call*>(call)->session;
  const std::lock_guard lock(self.mutex_);
  self.in_flight_.extract(call).mapped()->reply = std::move(reply);
  self.progress_.notify_all();
}

Session::Request Session::sync(const std::string& path) {
  return send([&](Call* call) {
    return zoo_async(
        handle_.get(), path.c_str(),
        [](int code, const char*, const void* call) { complete(call, {code}); }, call);
  });
}

Session::Request Session::get(const std::string& path, bool watch) {
  const auto done = [](int code, const char* bytes, int size, const Stat* stat, const void* call) {
    Reply reply{code, copy_of(stat)};
    if (size > 0) reply.bytes.assign(bytes, static_cast<std::size_t>(size));
    complete(call, std::move(reply));
  };
  return send([&](Call* call) { return zoo_aget(handle_.get(), path.c_str(), watch, done, call); });
}

Session::Request Session::stat(const std::string& path, bool watch) {
  const auto done = [](int code, const Stat* stat, const void* call) {
    complete(call, {code, copy_of(stat)});
  };
  return send(
      [&](Call* call) { return zoo_aexists(handle_.get(), path.c_str(), watch, done, call); });
}

Session::Request Session::children(const std::string& path) {
  const auto done = [](int code, const String_vector* names, const void* call) {
    Reply reply{code};
    if (names != nullptr) reply.children.assign(names->data, names->data + names->count);
    complete(call, std::move(reply));
  };
  return send(
      [&](Call* call) { return zoo_aget_children(handle_.get(), path.c_str(), 1, done, call); });
}

Session::Request Session::acl(const std::string& path) {
  const auto done = [](int code, ACL_vector* acl, Stat*, const void* call) {
    Reply reply{code};
    for (int at = 0; acl != nullptr && at < acl->count; ++at) {
      reply.open |= std::string_view(acl->data[at].id.scheme) == "world" &&
                    acl->data[at].perms != ZOO_PERM_READ;
    }
    complete(call, std::move(reply));
  };
  return send([&](Call* call) { return zoo_aget_acl(handle_.get(), path.c_str(), done, call); });
}

Session::Request Session::create(const std::string& path, std::string_view bytes,
                                 const ACL_vector& acl, int mode) {
  const auto done = [](int code, const char*, const Stat* stat, const void* call) {
    complete(call, {code, copy_of(stat)});
  };
  return send([&](Call* call) {
    return zoo_acreate2(handle_.get(), path.c_str(), data_of(bytes), size_of(bytes), &acl, mode,
                        done, call);
  });
}

Session::Request Session::set(const std::string& path, std::string_view bytes, int version) {
  const auto done = [](int code, const Stat* stat, const void* call) {
    complete(call, {code, copy_of(stat)});
  };
  return send([&](Call* call) {
    return zoo_aset(handle_.get(), path.c_str(), data_of(bytes), size_of(bytes), version, done,
                    call);
  });
}

Session::Request Session::remove(const std::string& path) {
  return send([&](Call* call) {
    return zoo_adelete(
        handle_.get(), path.c_str(), -1, [](int code, const void* call) { complete(call, {code}); },
        call);
  });
}

Session::Request Session::replace(const std::string& path, std::string_view bytes,
                                  const ACL_vector& acl, int version) {
  std::array<zoo_op_t, 2> steps{};
  zoo_delete_op_init(steps.data(), path.c_str(), version);
  zoo_create_op_init(&steps[1], path.c_str(), data_of(bytes), size_of(bytes), &acl, ZOO_PERSISTENT,
                     nullptr, 0);
  return send([&](Call* call) {
    return zoo_amulti(
        handle_.get(), steps.size(), steps.data(), call->results.data(),
        [](int code, const void* call) { complete(call, {code}); }, call);
  });
}

}  // namespace tine::detail::zookeeper
