#include "peer_handler.hpp"

#include <fmt/core.h>

#include "Peer.h"
#include "peer_constants.h"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

[[noreturn]] void refuse_peer(std::string cause) {
  wire::Failed failed;
  failed.message = std::move(cause);
  throw wire::Failed(failed);
}

std::string within_limit(std::string reply) {
  if (reply.size() <= kMaxPeerReplyBytes) return reply;
  throw Error(fmt::format("the reply passes the limit of {} MiB", kMaxPeerReplyBytes >> 20));
}

class Handler final : public wire::PeerIf {
 public:
  explicit Handler(ServedPeer& served) : served_(served) {}

  void hello(std::int32_t protocol, const std::string& job) override {
    job_.reset();
    if (protocol != wire::g_peer_constants.PEER_PROTOCOL) {
      refuse_peer(
          fmt::format("it speaks version {} of the peer protocol, not {}; run one version of Tine",
                      wire::g_peer_constants.PEER_PROTOCOL, protocol));
    }
    job_ = job;
    visit([](Peer&) {});
  }

  void deliver(const std::string& message) override {
    visit([&](Peer& peer) { peer.deliver(message); });
  }

  void pull(wire::Chunk& reply, const wire::Pull& request) override {
    visit([&](Peer& peer) {
      std::optional<ShuffleChunk> chunk =
          peer.pull({.epoch = Epoch(static_cast<std::uint64_t>(request.epoch)),
                     .attempt = Attempt(static_cast<std::uint64_t>(request.attempt)),
                     .step = static_cast<std::uint32_t>(request.step),
                     .receiver = static_cast<std::uint32_t>(request.receiver),
                     .offset = static_cast<std::uint64_t>(request.offset),
                     .credit = static_cast<std::uint32_t>(request.credit)});
      if (!chunk) return;
      reply.ready = true;
      reply.bytes = within_limit(std::move(chunk->bytes));
      reply.last = chunk->last;
    });
  }

  void read(std::string& reply, const std::string& request) override {
    visit([&](Peer& peer) { reply = within_limit(peer.read(request)); });
  }

 private:
  void visit(const std::function<void(Peer&)>& action) {
    if (!job_) refuse_peer("a connection must start with hello");
    try {
      served_.visit(*job_, action);
    } catch (const std::exception& error) {
      refuse_peer(error.what());
    } catch (...) {
      refuse_peer("an exception that is not a std::exception");
    }
  }

  ServedPeer& served_;
  /// As the caller named it.
  std::optional<std::string> job_;
};

}  // namespace

void ServedPeer::set(const std::string& job, Peer& peer) {
  clear();
  const std::lock_guard lock(mutex_);
  job_ = job;
  peer_ = &peer;
}

void ServedPeer::clear() {
  std::unique_lock lock(mutex_);
  peer_ = nullptr;
  left_.wait(lock, [&] { return visitors_ == 0; });
}

void ServedPeer::visit(const std::string& job, const std::function<void(Peer&)>& action) {
  std::unique_lock lock(mutex_);
  if (peer_ == nullptr) throw Error("it is not serving");
  if (job != job_) throw Error(fmt::format("it serves the job {}, not {:.200}", job_, job));
  ++visitors_;
  const auto leave = [this](Peer*) {
    const std::lock_guard again(mutex_);
    if (--visitors_ == 0) left_.notify_all();
  };
  const std::unique_ptr<Peer, decltype(leave)> peer(peer_, leave);
  lock.unlock();
  action(*peer);
}

std::unique_ptr<apache::thrift::TProcessor> make_peer_processor(ServedPeer& served) {
  return std::make_unique<wire::PeerProcessor>(std::make_shared<Handler>(served));
}

}  // namespace tine::detail
