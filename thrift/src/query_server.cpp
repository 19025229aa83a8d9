#include "tine/detail/query_server.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/transport/TBufferTransports.h>
#include <thrift/transport/TServerSocket.h>
#include <thrift/transport/TSocket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "query_handler.hpp"
#include "quiet.hpp"
#include "tine/error.hpp"

// Thrift's own servers do not fit: the threaded ones stop accepting at their limit, however idle
// their clients are, and drop a connection after 100 MiB; the non-blocking one has a fixed pool,
// which waiting queries would fill.
namespace tine::detail {
namespace {

using apache::thrift::protocol::TBinaryProtocol;
using apache::thrift::transport::TMemoryBuffer;
using apache::thrift::transport::TServerSocket;
using apache::thrift::transport::TSocket;
using Clock = std::chrono::steady_clock;
using FrameSize = std::uint32_t;

/// Bounds what a list's stated length can allocate before its elements are read.
constexpr std::int32_t kMaxListLength = 100'000;
/// How long a reply that is being sent may hold up the server's end.
constexpr auto kLastReplies = std::chrono::milliseconds(200);
constexpr auto kAfterFailedAccept = std::chrono::milliseconds(50);
constexpr int kNicerBy = 10;

/// On Linux this affects only the calling thread, and those that it starts.
void lower_priority() {
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + kNicerBy);
}

std::shared_ptr<TMemoryBuffer> read_frame(TSocket& socket) {
  FrameSize size = 0;
  socket.readAll(reinterpret_cast<std::uint8_t*>(&size), sizeof size);
  size = ntohl(size);
  if (size == 0 || size > kMaxRequestBytes) throw Error("not a frame within the limit");
  auto frame = std::make_shared<TMemoryBuffer>(size);
  socket.readAll(frame->getWritePtr(size), size);
  frame->wroteBytes(size);
  return frame;
}

/// Returns the reply, with room for its size in front.
std::shared_ptr<TMemoryBuffer> process(apache::thrift::TProcessor& processor,
                                       const std::shared_ptr<TMemoryBuffer>& request) {
  auto reply = std::make_shared<TMemoryBuffer>();
  reply->wroteBytes(sizeof(FrameSize));
  const auto in = std::make_shared<TBinaryProtocol>(request);
  in->setStringSizeLimit(static_cast<std::int32_t>(request->available_read()));
  in->setContainerSizeLimit(kMaxListLength);
  if (!processor.process(in, std::make_shared<TBinaryProtocol>(reply), nullptr)) {
    throw Error("not a call");
  }
  return reply;
}

void write_frame(TSocket& socket, TMemoryBuffer& frame) {
  std::uint8_t* bytes = nullptr;
  FrameSize size = 0;
  frame.getBuffer(&bytes, &size);
  const FrameSize stated = htonl(size - FrameSize{sizeof size});
  std::memcpy(bytes, &stated, sizeof stated);
  socket.write(bytes, size);
}

}  // namespace

class QueryServer::Impl {
 public:
  Impl(const Endpoint& address, std::size_t max_connections)
      : address_(address),
        max_connections_(max_connections),
        listener_(address.host, address.port) {
    quieten_thrift();
    listener_.setInterruptableChildren(false);
    listener_.setKeepAlive(true);
    try {
      listener_.listen();
    } catch (const apache::thrift::TException& error) {
      throw Error(fmt::format("cannot listen on {} ({}); give --listen a free port of this machine",
                              to_string(address), error.what()));
    }
    address_.port = static_cast<std::uint16_t>(listener_.getPort());
  }

  const Endpoint& address() const { return address_; }

  void start(QueryService& service) {
    processor_ = make_query_processor(service);
    acceptor_ = std::thread([this] { accept_all(); });
  }

  void stop() {
    if (!acceptor_.joinable()) return;
    stopping_ = true;
    listener_.interrupt();
    acceptor_.join();
    listener_.close();
    std::unique_lock lock(mutex_);
    for (Connection& connection : connections_) connection.shut(SHUT_RD);
    ended_.wait_for(lock, kLastReplies,
                    [&] { return std::ranges::all_of(connections_, &Connection::ended); });
    for (Connection& connection : connections_) connection.shut(SHUT_RDWR);
    lock.unlock();
    connections_.clear();
  }

 private:
  struct Connection {
    /// Null once the thread has ended.
    std::shared_ptr<TSocket> socket;
    /// Since when it has waited on its client. Empty while it runs a query.
    std::optional<Clock::time_point> idle_since = Clock::now();
    bool evicted = false;
    std::jthread thread;

    bool ended() const { return socket == nullptr; }
    void shut(int how) const {
      if (socket) ::shutdown(socket->getSocketFD(), how);
    }
  };

  void accept_all() {
    lower_priority();
    while (!stopping_) {
      try {
        admit(std::static_pointer_cast<TSocket>(listener_.accept()));
      } catch (const std::exception&) {
        // Out of descriptors or threads, which passes.
        if (!stopping_) std::this_thread::sleep_for(kAfterFailedAccept);
      }
    }
  }

  void admit(std::shared_ptr<TSocket> socket) {
    const std::lock_guard lock(mutex_);
    std::erase_if(connections_, [](const Connection& connection) { return connection.ended(); });
    if (!make_room()) return;
    std::list<Connection> fresh(1);
    Connection& connection = fresh.front();
    connection.socket = std::move(socket);
    connection.thread = std::jthread([this, &connection] { converse(connection); });
    connections_.splice(connections_.end(), fresh);
  }

  bool make_room() {
    std::size_t open = 0;
    Connection* idlest = nullptr;
    for (Connection& connection : connections_) {
      if (connection.evicted) continue;
      ++open;
      if (connection.idle_since && (!idlest || connection.idle_since < idlest->idle_since)) {
        idlest = &connection;
      }
    }
    if (open < max_connections_) return true;
    if (idlest == nullptr) return false;
    idlest->evicted = true;
    idlest->shut(SHUT_RDWR);
    return true;
  }

  void converse(Connection& connection) {
    const auto set_idle = [&](std::optional<Clock::time_point> since) {
      const std::lock_guard lock(mutex_);
      connection.idle_since = since;
      return !connection.evicted;
    };
    try {
      while (!stopping_) {
        const auto request = read_frame(*connection.socket);
        if (!set_idle(std::nullopt)) break;
        const auto reply = process(*processor_, request);
        set_idle(Clock::now());
        write_frame(*connection.socket, *reply);
      }
    } catch (...) {
      // The client left, or sent what is not a request. Either ends only its own connection.
    }
    const std::lock_guard lock(mutex_);
    connection.socket.reset();
    ended_.notify_all();
  }

  Endpoint address_;
  const std::size_t max_connections_;
  TServerSocket listener_;
  std::unique_ptr<apache::thrift::TProcessor> processor_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

QueryServer::QueryServer(const Endpoint& address, std::size_t max_connections)
    : impl_(std::make_unique<Impl>(address, max_connections)) {}

QueryServer::~QueryServer() { stop(); }

const Endpoint& QueryServer::address() const { return impl_->address(); }
void QueryServer::start(QueryService& service) { impl_->start(service); }
void QueryServer::stop() { impl_->stop(); }

}  // namespace tine::detail
