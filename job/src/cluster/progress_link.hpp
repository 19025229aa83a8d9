#pragma once

#include <mutex>
#include <random>
#include <utility>

#include "peer_message.hpp"

// A coordinator abridges the progress in each message against that in the last one that the same
// peer took. A peer that no longer has that refuses the message, and is sent it whole.
namespace tine::detail {

/// Null if that kind of message has none.
inline Progress* progress_in(PeerMessage& mail) {
  ToMember* const message = std::get_if<ToMember>(&mail.message);
  if (Cut* const cut = std::get_if<Cut>(message)) return &cut->from;
  ClusterRecord* const record = std::get_if<ClusterRecord>(message);
  return record != nullptr ? &record->entry.progress : nullptr;
}

/// For one peer, and one thread.
class ProgressSender {
 public:
  PeerMessage abridged(PeerMessage mail) {
    if (Progress* const progress = progress_in(mail)) {
      const Progress base = std::exchange(last_, *progress);
      mail.abridgement = abridge(*progress, base);
      mail.number = ++number_;
    }
    return mail;
  }

  /// The last message may not have been taken.
  void start_over() { last_ = {}; }

 private:
  Progress last_;
  /// No other sender's come near.
  std::uint64_t number_ = std::uint64_t{std::random_device()()} << 32 | std::random_device()();
};

/// Safe on any thread.
class ProgressReceiver {
 public:
  /// Throws Retry if the message does not follow the last one.
  PeerMessage completed(PeerMessage mail) {
    if (Progress* const progress = progress_in(mail)) {
      const std::lock_guard lock(mutex_);
      if (mail.abridgement && mail.number != number_ + 1) {
        throw Retry("it does not have the message before this one");
      }
      complete(*progress, std::exchange(mail.abridgement, std::nullopt), last_);
      last_ = *progress;
      number_ = mail.number;
    }
    return mail;
  }

 private:
  std::mutex mutex_;
  Progress last_;
  std::uint64_t number_ = 0;
};

}  // namespace tine::detail
