#include "tine/detail/thrift_network.hpp"

#include <fmt/core.h>

#include "Peer.h"
#include "frame_client.hpp"
#include "peer_constants.h"
#include "peer_handler.hpp"

namespace tine::detail {
namespace {

constexpr FrameLimits kPeerLimits{.request = kMaxPeerBytes + kEnvelopeBytes,
                                  .reply = kMaxPeerReplyBytes + kEnvelopeBytes};

class RemotePeer final : public Peer {
 public:
  RemotePeer(const std::string& address, std::string job, const NetworkOptions& options)
      : client_(parse_endpoint(address), options.tls, kPeerLimits),
        job_(std::move(job)),
        patience_(options.patience) {}

  void deliver(std::string message) override {
    check_size(message);
    call([&](wire::PeerClient& peer) { peer.deliver(message); });
  }

  std::optional<ShuffleChunk> pull(const ShufflePull& request) override {
    wire::Pull sent;
    sent.epoch = static_cast<std::int64_t>(request.epoch.number());
    sent.attempt = static_cast<std::int64_t>(request.attempt.number());
    sent.step = static_cast<std::int32_t>(request.step);
    sent.receiver = static_cast<std::int32_t>(request.receiver);
    sent.offset = static_cast<std::int64_t>(request.offset);
    sent.credit = static_cast<std::int32_t>(request.credit);
    wire::Chunk chunk;
    call([&](wire::PeerClient& peer) { peer.pull(chunk, sent); });
    if (!chunk.ready) return std::nullopt;
    return ShuffleChunk{std::move(chunk.bytes), chunk.last};
  }

  std::string read(const std::string& request) override {
    check_size(request);
    std::string reply;
    call([&](wire::PeerClient& peer) { peer.read(reply, request); });
    return reply;
  }

 private:
  static void check_size(const std::string& request) {
    if (request.size() <= kMaxPeerBytes) return;
    throw Error(fmt::format("a request of {} bytes to a peer passes the limit of {} MiB",
                            request.size(), kMaxPeerBytes >> 20));
  }

  template <class Send>
  void call(Send send) {
    try {
      if (client_.open(std::chrono::steady_clock::now() + patience_)) {
        wire::PeerClient(client_.call()).hello(wire::g_peer_constants.PEER_PROTOCOL, job_);
      }
      wire::PeerClient peer(client_.call());
      send(peer);
    } catch (const wire::Failed& failed) {
      give_up(failed.message);
    } catch (const apache::thrift::transport::TTransportException& error) {
      error.getType() == error.NOT_OPEN ? give_up<ConnectionRefused>(error.what())
                                        : give_up(error.what());
    } catch (const std::exception& error) {
      give_up(error.what());
    }
  }

  template <class Trouble = Retry>
  [[noreturn]] void give_up(const std::string& cause) {
    client_.close();
    throw Trouble(fmt::format("peer {}: {}", to_string(client_.address()), cause));
  }

  FrameClient client_;
  std::string job_;
  Duration patience_;
};

/// The port answers even while nothing is served, so that callers fail at once.
class ThriftNetwork final : public Network {
 public:
  explicit ThriftNetwork(NetworkOptions options)
      : options_(std::move(options)),
        server_({.address = options_.listen,
                 .flag = "--peer-listen",
                 .tls = options_.tls,
                 .max_connections = options_.max_connections}) {
    server_.start(
        [this] { return thrift_conversation(make_peer_processor(served_), kPeerLimits.request); });
  }

  std::string address() const override {
    return to_string(dialled_address(options_.advertise, server_.address()));
  }

  void serve(const std::string& job, Peer& peer) override { served_.set(job, peer); }
  void stop() override { served_.clear(); }

  std::unique_ptr<Peer> connect(const std::string& address, const std::string& job) override {
    return std::make_unique<RemotePeer>(address, job, options_);
  }

 private:
  const NetworkOptions options_;
  ServedPeer served_;
  StreamServer server_;
};

}  // namespace

std::unique_ptr<Network> thrift_network(NetworkOptions options) {
  return std::make_unique<ThriftNetwork>(std::move(options));
}

}  // namespace tine::detail
