#include "frame_server.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <thrift/TApplicationException.h>
#include <thrift/protocol/TBinaryProtocol.h>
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

#include <utility>
#include <vector>
#include "channel.hpp"
#include "quiet.hpp"
#include "tine/detail/client_watch.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/error.hpp"

// Thrift's own servers do not fit: the threaded ones stop accepting at their limit, however idle
// their clients are, and drop a connection after 100 MiB; the non-blocking one has a fixed pool,
// which waiting queries would fill.
namespace tine::detail {
namespace {

using apache::thrift::protocol::TBinaryProtocol;
using apache::thrift::protocol::TProtocolException;
using apache::thrift::transport::TServerSocket;
using apache::thrift::transport::TSocket;
using Clock = std::chrono::steady_clock;

/// Bounds what a list's stated length can allocate before its elements are read.
constexpr std::int32_t kMaxListLength = 100'000;
/// How long a reply that is being sent may hold up the server's end.
constexpr auto kLastReplies = std::chrono::milliseconds(200);
constexpr std::ptrdiff_t kMostLeaving = 8;
constexpr std::uint32_t kHeadBytes = 128;
constexpr auto kHeadPatience = std::chrono::seconds(1);
constexpr auto kAfterFailedAccept = std::chrono::milliseconds(50);

/// On Linux this affects only the calling thread, and those that it starts.
void lower_priority(int by) {
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + by);
}

/// Null if a list or string in it is too long. It leaves `request` unread.
std::shared_ptr<Frame> process(apache::thrift::TProcessor& processor, Frame& request) try {
  std::uint8_t* bytes = nullptr;
  std::uint32_t size = 0;
  request.getBuffer(&bytes, &size);
  const auto in = std::make_shared<TBinaryProtocol>(std::make_shared<Frame>(bytes, size));
  in->setContainerSizeLimit(kMaxListLength);
  in->setStringSizeLimit(static_cast<std::int32_t>(size));
  auto reply = new_frame();
  if (!processor.process(in, std::make_shared<TBinaryProtocol>(reply), nullptr)) {
    throw Error("not a call");
  }
  return reply;
} catch (const TProtocolException& error) {
  if (error.getType() != TProtocolException::SIZE_LIMIT) throw;
  return nullptr;
}

/// Answers the call that `head` is the start of, and ends the connection.
void refuse_request(Channel& channel, const std::shared_ptr<Frame>& head, const std::string& why) {
  TBinaryProtocol in(head, kHeadBytes, 0, true, true);
  std::string method;
  apache::thrift::protocol::TMessageType type{};
  std::int32_t sequence = 0;
  in.readMessageBegin(method, type, sequence);
  const auto reply = new_frame();
  TBinaryProtocol out(reply);
  out.writeMessageBegin(method, apache::thrift::protocol::T_EXCEPTION, sequence);
  apache::thrift::TApplicationException(why + "; send less at a time").write(&out);
  channel.set_deadline(Clock::now() + kHeadPatience);
  channel.write(*reply);
  channel.linger();
}

/// Reads just enough of it to answer. The rest is never held in memory.
void refuse_large_request(Channel& channel, std::uint32_t limit) {
  channel.set_deadline(Clock::now() + kHeadPatience);
  const auto head = std::make_shared<Frame>(kHeadBytes);
  for (std::uint32_t left = 0; (left = kHeadBytes - head->available_read()) > 0;) {
    head->wroteBytes(static_cast<std::uint32_t>(channel.read_some(head->getWritePtr(left), left)));
  }
  refuse_request(channel, head, fmt::format("the request passes the limit of {} MiB", limit >> 20));
}

}  // namespace

class FrameServer::Impl {
 public:
  explicit Impl(FrameServerOptions options)
      : options_(std::move(options)), listener_(options_.address.host, options_.address.port) {
    quieten_thrift();
    // Silent clients must leave the state and the connectors their descriptors.
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
      options_.max_connections = std::min<rlim_t>(options_.max_connections, files.rlim_cur / 4);
    }
    listener_.setInterruptableChildren(false);
    listener_.setKeepAlive(true);
    try {
      listener_.listen();
    } catch (const apache::thrift::TException& error) {
      throw Error(fmt::format("cannot listen on {} ({}); give {} a free port of this machine",
                              to_string(address()), error.what(), options_.flag));
    }
    options_.address.port = static_cast<std::uint16_t>(listener_.getPort());
  }

  const Endpoint& address() const { return options_.address; }

  void answer_calls(Channel& channel, const SetBusy& set_busy,
                    apache::thrift::TProcessor& processor) try {
    while (!stopping_) {
      const auto request = channel.read(options_.max_request_bytes);
      if (!set_busy(true)) break;
      const auto reply = process(processor, *request);
      if (!reply) {
        return refuse_request(
            channel, request,
            fmt::format("the request has a list of over {} elements, or a false size",
                        kMaxListLength));
      }
      set_busy(false);
      hold_reply(channel, reply->available_read());
      channel.write(*reply);
      hold_reply(channel, 0);
    }
  } catch (const FrameTooLarge&) {
    refuse_large_request(channel, options_.max_request_bytes);
  }

  void start(Conversation conversation) {
    conversation_ = std::move(conversation);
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
    // Each thread reads the whole list until it ends.
    for (Connection& connection : connections_) connection.thread.join();
    connections_.clear();
  }

 private:
  struct Connection {
    /// Null once the thread has ended.
    std::unique_ptr<Channel> channel;
    /// Since when it has waited on its client. Empty while it runs a call.
    std::optional<Clock::time_point> idle_since = Clock::now();
    /// It has yet to show a certificate that the server wants.
    bool stranger = false;
    bool evicted = false;
    /// Its call waits for the job.
    bool waiting = false;
    std::size_t unsent_bytes = 0;
    std::jthread thread;

    bool ended() const { return channel == nullptr; }
    void shut(int how) const {
      if (channel) channel->shut(how);
    }
    void evict() {
      evicted = true;
      unsent_bytes = 0;
      shut(SHUT_RDWR);
    }
  };

  void accept_all() {
    lower_priority(options_.nicer_by);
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
    std::unique_lock lock(mutex_);
    // Clients can connect faster than the threads of those that they replace come to an end.
    const auto is_leaving = [](const Connection& one) { return one.evicted && !one.ended(); };
    ended_.wait(lock,
                [&] { return std::ranges::count_if(connections_, is_leaving) < kMostLeaving; });
    std::erase_if(connections_, [](const Connection& connection) { return connection.ended(); });
    if (!make_room()) return;
    std::list<Connection> fresh(1);
    Connection& connection = fresh.front();
    connection.channel = std::make_unique<Channel>(std::move(socket));
    connection.stranger = options_.tls != nullptr;
    connection.thread = std::jthread([this, &connection] { converse(connection); });
    connections_.splice(connections_.end(), fresh);
  }

  bool make_room() {
    std::size_t open = 0;
    std::size_t strangers = 0;
    for (const Connection& connection : connections_) {
      open += connection.evicted ? 0 : 1;
      strangers += !connection.evicted && connection.stranger ? 1 : 0;
    }
    if (open < options_.max_connections) return true;
    // Those without a certificate can take only a quarter of the places from those with one.
    const bool only_strangers = strangers * 4 >= open;
    Connection* idlest = nullptr;
    for (Connection& connection : connections_) {
      if (connection.evicted || !connection.idle_since) continue;
      if (only_strangers && !connection.stranger) continue;
      if (!idlest || connection.idle_since < idlest->idle_since) idlest = &connection;
    }
    if (idlest == nullptr) return false;
    idlest->evict();
    return true;
  }

  /// Makes room for a reply by closing the connections that have left theirs unread longest.
  void hold_reply(const Channel& channel, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    std::vector<Connection*> holders;
    for (Connection& connection : connections_) {
      if (connection.channel.get() == &channel) connection.unsent_bytes = bytes;
      if (connection.unsent_bytes > 0 && !connection.ended()) holders.push_back(&connection);
    }
    std::ranges::sort(holders, std::ranges::greater(), &Connection::idle_since);
    std::size_t held = 0;
    for (Connection* holder : holders) {
      held += holder->unsent_bytes;
      if (held > options_.max_unsent_bytes) holder->evict();
    }
  }

  /// Keeps a quarter of the places for calls that need not wait, such as health checks.
  void begin_waiting(Connection& connection) {
    const std::lock_guard lock(mutex_);
    const std::size_t most = options_.max_connections * 3 / 4;
    if (!connection.waiting &&
        std::cmp_greater_equal(std::ranges::count_if(connections_, &Connection::waiting), most)) {
      throw Refusal(Reason::busy, fmt::format("{} queries are waiting already, which is the "
                                              "limit; try again later",
                                              most));
    }
    connection.waiting = true;
  }

  void converse(Connection& connection) {
    const auto set_busy = [&](bool busy) {
      const std::lock_guard lock(mutex_);
      connection.idle_since = busy ? std::nullopt : std::optional(Clock::now());
      connection.stranger = connection.waiting = false;
      return !connection.evicted;
    };
    try {
      Channel& channel = *connection.channel;
      channel.start_as_server(options_.tls);
      set_busy(false);
      const ClientWatch watch([&] {
        begin_waiting(connection);
        return !stopping_ && channel.hung_up();
      });
      conversation_(channel, set_busy);
    } catch (...) {
      // The client left, or sent what is not a request. Either ends only its own connection.
    }
    const std::lock_guard lock(mutex_);
    connection.channel.reset();
    connection.waiting = false;
    ended_.notify_all();
  }

  FrameServerOptions options_;
  TServerSocket listener_;
  Conversation conversation_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

FrameServer::FrameServer(FrameServerOptions options)
    : impl_(std::make_unique<Impl>(std::move(options))) {}

FrameServer::~FrameServer() { stop(); }

const Endpoint& FrameServer::address() const { return impl_->address(); }
void FrameServer::start(ProcessorFactory make_processor) {
  impl_->start([&impl = *impl_, make = std::move(make_processor)](Channel& channel,
                                                                  const SetBusy& set_busy) {
    impl.answer_calls(channel, set_busy, *make());
  });
}
void FrameServer::start_conversing(Conversation conversation) {
  impl_->start(std::move(conversation));
}
void FrameServer::stop() { impl_->stop(); }

}  // namespace tine::detail
