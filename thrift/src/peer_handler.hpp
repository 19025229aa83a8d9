#pragma once

#include <thrift/TProcessor.h>

#include <condition_variable>
#include <memory>
#include <mutex>

#include "tine/detail/cluster_services.hpp"

namespace tine::detail {

/// Room for what Thrift wraps around a message.
inline constexpr std::uint32_t kEnvelopeBytes = 1024;
inline constexpr std::uint32_t kMaxPeerReplyBytes = 3 * kMaxPeerBytes;

/// The Peer that a process serves now, if any. Safe on any thread.
class ServedPeer {
 public:
  void set(const std::string& job, Peer& peer);
  /// Returns once no visit is under way.
  void clear();

  /// Throws Error unless `job` is being served.
  void visit(const std::string& job, const std::function<void(Peer&)>& action);

 private:
  std::mutex mutex_;
  std::condition_variable left_;
  std::string job_;
  Peer* peer_ = nullptr;
  std::size_t visitors_ = 0;
};

/// Turns one connection's calls of peer.thrift into visits.
std::unique_ptr<apache::thrift::TProcessor> make_peer_processor(ServedPeer& served);

}  // namespace tine::detail
