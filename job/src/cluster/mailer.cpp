#include "mailer.hpp"

#include <fmt/core.h>

#include <condition_variable>
#include <deque>
#include <thread>

#include "progress_link.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kLifetime = 15s;
constexpr auto kMailPause = 50ms;
/// The trouble that a death causes is over sooner, and needs no warning.
constexpr auto kLongMailTrouble = 20s;
/// A process that has never been reached is more likely set up wrongly.
constexpr auto kFirstTrouble = 5s;
constexpr std::size_t kMaxWaiting = 64;

}  // namespace

class Mailer::Link {
 public:
  Link(std::string address, std::unique_ptr<Peer> peer)
      : address_(std::move(address)),
        peer_(std::move(peer)),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  /// False if the link has closed, for lack of use.
  bool send(PeerMessage& message) {
    {
      const std::lock_guard lock(mutex_);
      if (closed_) return false;
      if (waiting_.size() == kMaxWaiting) waiting_.pop_front();
      waiting_.push_back({std::move(message), Clock::now() + kLifetime});
    }
    posted_.notify_one();
    return true;
  }

  bool closed() const {
    const std::lock_guard lock(mutex_);
    return closed_;
  }
  void close() { thread_.request_stop(); }

 private:
  struct Waiting {
    PeerMessage message;
    Clock::time_point expires;
  };

  void run(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "tine-mailer");
    std::unique_lock lock(mutex_);
    while (posted_.wait_for(lock, stop, kLifetime, [&] { return !waiting_.empty(); })) {
      Waiting next = std::move(waiting_.front());
      waiting_.pop_front();
      if (Clock::now() > next.expires) continue;
      lock.unlock();
      const bool delivered = deliver(next.message);
      lock.lock();
      if (delivered) continue;
      if (stop.stop_requested()) break;
      if (waiting_.size() < kMaxWaiting) waiting_.push_front(std::move(next));
      posted_.wait_for(lock, stop, kMailPause, [] { return false; });
    }
    closed_ = true;
  }

  bool deliver(const PeerMessage& message) {
    try {
      peer_->deliver(peer_message_bytes(progress_.abridged(message)));
      warn_at_.reset();
      return true;
    } catch (const std::exception& trouble) {
      progress_.start_over();
      if (!warn_at_) warn_at_ = Clock::now() + kLongMailTrouble;
      if (Clock::now() < *warn_at_) return false;
      warn_at_.reset();
      log_warning(
          fmt::format("the process at {} cannot be reached: {}; check its --advertise and the TLS "
                      "flags of both",
                      address_, trouble.what()));
      return false;
    }
  }

  const std::string address_;
  const std::unique_ptr<Peer> peer_;
  ProgressSender progress_;
  std::optional<Clock::time_point> warn_at_ = Clock::now() + kFirstTrouble;
  mutable std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Waiting> waiting_;
  bool closed_ = false;
  std::jthread thread_;
};

Mailer::Mailer(Network& network, std::string job) : network_(network), job_(std::move(job)) {}

Mailer::~Mailer() {
  for (const auto& [address, link] : links_) link->close();
}

void Mailer::send(const std::string& address, PeerMessage message) {
  if (const auto found = links_.find(address);
      found != links_.end() && found->second->send(message))
    return;
  std::erase_if(links_, [](const auto& entry) { return entry.second->closed(); });
  (links_[address] = std::make_unique<Link>(address, network_.connect(address, job_)))
      ->send(message);
}

}  // namespace tine::detail
