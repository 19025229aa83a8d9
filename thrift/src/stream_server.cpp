#include "tine/detail/stream_server.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "asio.hpp"
#include "tine/detail/client_watch.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using asio::use_awaitable;
using Instant = std::chrono::steady_clock::time_point;
using Task = asio::awaitable<void>;

/// What each kind of server says to the other kind of client: a fatal TLS alert, or no TLS record.
constexpr std::array<std::uint8_t, 7> kTlsOnly{kTlsAlert, 3, 3, 0, 2, 2, 40};
constexpr std::array<std::uint8_t, 7> kPlainOnly{};

constexpr Duration kHandshakePatience = 30s;
constexpr Duration kLinger = 1s;
/// How long a reply that is being sent may hold up the server's end.
constexpr Duration kLastReplies = 200ms;
constexpr Duration kAfterFailedAccept = 50ms;
constexpr std::size_t kLeastRead = std::size_t{4} << 10;

void bind_to(Tcp::acceptor& acceptor, const Endpoint& address) {
  const Tcp::endpoint found =
      *Tcp::resolver(acceptor.get_executor())
           .resolve(address.host, std::to_string(address.port), Tcp::resolver::passive)
           .begin();
  acceptor.open(found.protocol());
  acceptor.set_option(Tcp::acceptor::reuse_address(true));
  acceptor.bind(found);
}

/// Its socket, TLS and timer belong to the socket's strand, and the rest to the server's mutex.
struct Connection : std::enable_shared_from_this<Connection> {
  explicit Connection(Tcp::socket accepted) : socket(std::move(accepted)) {}

  /// From any thread. It fails what the connection waits for.
  void shut(int how) const { ::shutdown(descriptor, how); }
  bool has_hung_up() const {
    pollfd state{.fd = descriptor, .events = POLLRDHUP};
    return ::poll(&state, 1, 0) > 0;
  }

  void allow(std::optional<Duration> time) {
    if (!time && deadline.expiry() == Instant::max()) return;
    deadline.expires_at(time ? std::chrono::steady_clock::now() + *time : Instant::max());
    if (!time) return;
    deadline.async_wait([weak = weak_from_this()](boost::system::error_code /*cancelled*/) {
      const auto self = weak.lock();
      if (self && self->deadline.expiry() <= std::chrono::steady_clock::now())
        self->shut(SHUT_RDWR);
    });
  }

  Task read_more(std::string& unread) {
    const std::size_t size = unread.size();
    unread.resize(size + std::clamp(size, kLeastRead, 16 * kLeastRead));
    const auto room = asio::buffer(unread) + size;
    std::size_t got = 0;
    if (tls) {
      got = co_await tls->async_read_some(room, use_awaitable);
    } else {
      got = co_await socket.async_read_some(room, use_awaitable);
    }
    unread.resize(size + got);
  }

  Task write(asio::const_buffer bytes) {
    if (tls) {
      co_await asio::async_write(*tls, bytes, use_awaitable);
    } else {
      co_await asio::async_write(socket, bytes, use_awaitable);
    }
  }

  /// Closing with bytes unread would reset the connection before the client has read why. This ends
  /// with an exception.
  Task linger() {
    shut(SHUT_WR);
    allow(kLinger);
    std::string ignored(kLeastRead, '\0');
    while (true) co_await socket.async_read_some(asio::buffer(ignored), use_awaitable);
  }

  Task greet(const Tls& wanted) {
    std::uint8_t first = 0;
    co_await socket.async_receive(asio::buffer(&first, 1), Tcp::socket::message_peek,
                                  use_awaitable);
    if ((first == kTlsHandshake) != (wanted != nullptr)) {
      co_await write(asio::buffer(wanted ? kTlsOnly : kPlainOnly));
      co_await linger();
    }
    if (!wanted) co_return;
    tls = tls_over(socket, *wanted);
    allow(kHandshakePatience);
    boost::system::error_code failure;
    co_await tls->async_handshake(TlsStream::server, asio::redirect_error(use_awaitable, failure));
    if (failure) co_await linger();
  }

  Tcp::socket socket;
  const int descriptor = socket.native_handle();
  std::unique_ptr<TlsStream> tls;
  asio::steady_timer deadline{socket.get_executor(), Instant::max()};

  /// Since when it has waited on its client. Empty while it runs a call.
  std::optional<Instant> idle_since = std::chrono::steady_clock::now();
  /// It has yet to show a certificate that the server wants.
  bool is_stranger = false;
  bool is_evicted = false;
  /// Its call waits for the job.
  bool is_waiting = false;
  std::size_t held_bytes = 0;
};

}  // namespace

/// A call runs on the thread that read its request, once another is there to go on reading.
class StreamServer::Impl {
 public:
  explicit Impl(ServerOptions given) : options(std::move(given)) {
    // Silent clients must leave the state and the connectors their descriptors.
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
      options.max_connections = std::min<rlim_t>(options.max_connections, files.rlim_cur / 4);
      options.max_waiting = std::min(options.max_waiting, options.max_connections * 3 / 4);
    }
    try {
      bind_to(acceptor_, options.address);
      acceptor_.listen();
    } catch (const boost::system::system_error& error) {
      throw Error(fmt::format("cannot listen on {} ({}); give {} a free port of this machine",
                              to_string(options.address), error.code().message(), options.flag));
    }
    options.address.port = acceptor_.local_endpoint().port();
  }

  void start(std::function<std::unique_ptr<Conversation>()> converse) {
    converse_ = std::move(converse);
    asio::co_spawn(acceptor_.get_executor(), accept_all(), asio::detached);
    const std::lock_guard lock(mutex_);
    threads_.emplace_back([this] {
      // On Linux this affects only the calling thread, and those that it starts.
      const auto self = static_cast<id_t>(gettid());
      setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + options.nicer_by);
      context_.run();
    });
  }

  void stop() {
    std::unique_lock lock(mutex_);
    if (std::exchange(stopping_, true)) return;
    asio::post(acceptor_.get_executor(), [this] { acceptor_.close(); });
    for (const Connection* connection : connections_) connection->shut(SHUT_RD);
    ended_.wait_for(lock, kLastReplies, [&] { return connections_.empty(); });
    for (const Connection* connection : connections_) connection->shut(SHUT_RDWR);
    lock.unlock();
    threads_.clear();
  }

  ServerOptions options;

 private:
  Task accept_all() {
    while (acceptor_.is_open()) {
      Tcp::socket socket(asio::make_strand(context_));
      boost::system::error_code failure;
      co_await acceptor_.async_accept(socket, asio::redirect_error(use_awaitable, failure));
      if (!failure) {
        admit(std::make_shared<Connection>(std::move(socket)));
        // Those that it has replaced close before more descriptors are taken.
        co_await asio::post(acceptor_.get_executor(), use_awaitable);
      } else if (acceptor_.is_open()) {
        // Out of descriptors, which passes.
        asio::steady_timer pause(acceptor_.get_executor(), kAfterFailedAccept);
        co_await pause.async_wait(use_awaitable);
      }
    }
  }

  void admit(const std::shared_ptr<Connection>& connection) {
    const std::lock_guard lock(mutex_);
    if (stopping_ || !make_room()) return;
    connection->is_stranger = options.tls != nullptr;
    const auto place = connections_.insert(connections_.end(), connection.get());
    // The client leaves, or sends what is not a request. Either ends only its own connection.
    asio::co_spawn(connection->socket.get_executor(), converse(*connection),
                   [this, connection, place](const std::exception_ptr& /*cause*/) {
                     const std::lock_guard leaving(mutex_);
                     held_bytes_ -= connection->held_bytes;
                     evicted_ -= connection->is_evicted ? 1 : 0;
                     connections_.erase(place);
                     ended_.notify_all();
                   });
  }

  Task converse(Connection& connection) {
    connection.socket.set_option(Tcp::no_delay(true));
    connection.socket.set_option(Tcp::socket::keep_alive(true));
    connection.allow(options.patience);
    co_await connection.greet(options.tls);
    const std::unique_ptr<Conversation> conversation = converse_();
    std::string unread;
    for (hold(connection, 0); true; hold(connection, unread.size())) {
      connection.allow(options.patience);
      while (!conversation->take(unread)) {
        if (unread.size() > kLeastRead) hold(connection, unread.size());
        co_await connection.read_more(unread);
      }
      connection.allow(std::nullopt);
      const Conversation::Reply reply = answer(connection, *conversation);
      hold(connection, reply.bytes.size());
      connection.allow(options.patience);
      co_await connection.write(asio::buffer(reply.bytes));
      if (reply.is_last) co_await connection.linger();
      if (unread.capacity() > 4 * kLeastRead) unread.shrink_to_fit();
    }
  }

  Conversation::Reply answer(Connection& connection, Conversation& conversation) {
    const auto end_call = [&](Connection* /*same*/) {
      const std::lock_guard lock(mutex_);
      --calls_;
      waiting_ -= std::exchange(connection.is_waiting, false) ? 1 : 0;
      connection.idle_since = std::chrono::steady_clock::now();
    };
    {
      const std::lock_guard lock(mutex_);
      if (stopping_ || connection.is_evicted) throw Error("its connection is closing");
      connection.idle_since.reset();
      ++calls_;
      keep_a_thread_free();
    }
    const std::unique_ptr<Connection, decltype(end_call)> call(&connection, end_call);
    const ClientWatch watch([&] { return begin_waiting(connection) && connection.has_hung_up(); });
    return conversation.answer();
  }

  void keep_a_thread_free() try {
    if (stopping_ || calls_ < threads_.size() || calls_ - waiting_ > options.max_running) return;
    threads_.emplace_back([this] { context_.run(); });
  } catch (const std::system_error&) {
    // Others queue until a call ends.
  }

  /// Returns whether the server goes on.
  bool begin_waiting(Connection& connection) {
    const std::lock_guard lock(mutex_);
    if (!connection.is_waiting && waiting_ >= options.max_waiting) {
      throw Refusal(
          Reason::busy,
          fmt::format("{} queries are waiting already, which is the limit; try again later",
                      options.max_waiting));
    }
    waiting_ += std::exchange(connection.is_waiting, true) ? 0 : 1;
    keep_a_thread_free();
    return !stopping_;
  }

  /// Of the idle ones that `may_go`, closes that which has waited longest on its client.
  template <class MayGo>
  bool evict(MayGo may_go) {
    Connection* idlest = nullptr;
    for (Connection* const one : connections_) {
      if (one->is_evicted || !one->idle_since || !may_go(*one)) continue;
      if (idlest == nullptr || one->idle_since < idlest->idle_since) idlest = one;
    }
    if (idlest == nullptr) return false;
    idlest->is_evicted = true;
    ++evicted_;
    held_bytes_ -= std::exchange(idlest->held_bytes, 0);
    idlest->shut(SHUT_RDWR);
    return true;
  }

  bool make_room() {
    const std::size_t open = connections_.size() - evicted_;
    if (open < options.max_connections) return true;
    // Those without a certificate can take only a quarter of the places from those with one.
    const auto strangers = static_cast<std::size_t>(std::ranges::count_if(
        connections_, [](const Connection* one) { return one->is_stranger && !one->is_evicted; }));
    return evict([&](const Connection& one) { return strangers * 4 < open || one.is_stranger; });
  }

  /// For a connection that is past its handshake.
  void hold(Connection& connection, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    connection.is_stranger = false;
    if (connection.is_evicted) return;
    held_bytes_ += bytes - std::exchange(connection.held_bytes, bytes);
    while (held_bytes_ > options.max_held_bytes &&
           evict([](const Connection& one) { return one.held_bytes > 0; })) {
    }
  }

  std::function<std::unique_ptr<Conversation>()> converse_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool stopping_ = false;
  std::list<Connection*> connections_;
  std::size_t evicted_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t calls_ = 0;
  std::size_t waiting_ = 0;
  asio::io_context context_;
  Tcp::acceptor acceptor_{asio::make_strand(context_)};
  /// They end when the last connection has.
  std::vector<std::jthread> threads_;
};

StreamServer::StreamServer(ServerOptions options)
    : impl_(std::make_unique<Impl>(std::move(options))) {}

StreamServer::~StreamServer() { stop(); }

const Endpoint& StreamServer::address() const { return impl_->options.address; }
void StreamServer::start(std::function<std::unique_ptr<Conversation>()> converse) {
  impl_->start(std::move(converse));
}
void StreamServer::stop() { impl_->stop(); }

/// Two sockets that allow it may be bound to one port, as long as only one listens.
struct ReservedPort::Impl {
  asio::io_context context;
  Tcp::acceptor socket{context};
};

ReservedPort::ReservedPort(const std::string& host) : impl_(std::make_unique<Impl>()) {
  bind_to(impl_->socket, {host, 0});
}

ReservedPort::~ReservedPort() = default;

std::uint16_t ReservedPort::number() const { return impl_->socket.local_endpoint().port(); }

}  // namespace tine::detail
