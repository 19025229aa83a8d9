#include "lookout.hpp"

#include <fmt/core.h>

#include <condition_variable>
#include <thread>

#include "tine/detail/log.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {
namespace {

constexpr Duration kWatchInterval{200};
constexpr Duration kPauseAfterBreak{5};
constexpr std::size_t kWatchedElders = 3;

}  // namespace

class Lookout::Watch {
 public:
  Watch(Network& network, Membership& membership, const Candidate& member)
      : id(member.id),
        thread_([this, &membership, address = member.address,
                 peer = network.connect(member.address, membership.catalog().uuid)](
                    const std::stop_token& stop) {
          pthread_setname_np(pthread_self(), "tine-lookout");
          run(*peer, membership, address, stop);
          has_ended = true;
        }) {}

  /// A call to a process that is frozen may take seconds to fail, so nothing waits for this.
  void end() { thread_.request_stop(); }

  const MemberId id;
  std::atomic<bool> has_ended = false;

 private:
  void run(Peer& peer, Membership& membership, const std::string& address,
           const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    Duration pause = kWatchInterval;
    bool is_answering = false;
    for (std::unique_lock lock(mutex); !stop.stop_requested();
         never.wait_for(lock, stop, pause, [] { return false; })) {
      try {
        const bool has_died = is_gone(peer);
        pause = kWatchInterval;
        is_answering = !has_died;
        if (!has_died || stop.stop_requested()) continue;
        if (membership.evict(id)) log_info(fmt::format("the process at {} has died", address));
        return;
      } catch (const std::exception&) {
        // A process that dies breaks its connection just before its port refuses the next.
        pause = std::exchange(is_answering, false) ? kPauseAfterBreak
                                                   : std::min(2 * pause, kWatchInterval);
      }
    }
  }

  bool is_gone(Peer& peer) try {
    const auto answering = decoded<MemberId>(peer.read(std::string(kIdentityRequest)));
    has_answered_ |= answering == id;
    return answering > id;
  } catch (const ConnectionRefused&) {
    return has_answered_;
  }

  bool has_answered_ = false;
  std::jthread thread_;
};

Lookout::Lookout(Network& network, Membership& membership)
    : network_(network), membership_(membership) {}

Lookout::~Lookout() {
  for (Watch& watch : watches_) watch.end();
}

void Lookout::watch(const std::vector<Candidate>& members) {
  const MemberId self = membership_.self().id;
  const std::span<const Candidate> watched = std::span(members).first(
      members.front().id == self ? members.size() : std::min(members.size(), kWatchedElders));
  watches_.remove_if([](const Watch& watch) { return watch.has_ended.load(); });
  for (Watch& watch : watches_) {
    if (std::ranges::count(watched, watch.id, &Candidate::id) == 0) watch.end();
  }
  for (const Candidate& member : watched) {
    // Tine 0.1's addresses are not known.
    if (member.id != self && !member.address.empty() &&
        std::ranges::count(watches_, member.id, &Watch::id) == 0)
      watches_.emplace_back(network_, membership_, member);
  }
}

}  // namespace tine::detail
