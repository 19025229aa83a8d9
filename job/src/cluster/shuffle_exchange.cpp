#include "shuffle_exchange.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include <future>
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::uint32_t kCredit = 1 << 20;
/// How long a request waits for its step to end, and so how soon a cancelled batch notices.
constexpr auto kLongPoll = 100ms;
constexpr auto kPause = 20ms;
constexpr auto kLongTrouble = 15s;

}  // namespace

void ShuffleExchange::set_seats(std::vector<Seat> seats, WorkerId own) {
  const std::lock_guard lock(mutex_);
  seats_ = std::move(seats);
  own_ = own;
}

std::optional<Parcels> ShuffleExchange::swap(const Cut& cut, std::size_t step, Parcels given,
                                             const std::atomic<bool>& cancelled) {
  Parcels taken(given.size());
  std::unique_lock lock(mutex_);
  const std::pair attempt(cut.epoch, cut.attempt);
  if (std::exchange(attempt_, attempt) != attempt) parcels_.clear();
  parcels_[step] = std::make_shared<const Parcels>(std::move(given));
  const std::vector<Seat> seats = seats_;
  const WorkerId own = own_;
  lock.unlock();
  offered_.notify_all();

  std::erase_if(peers_, [&](const auto& peer) {
    return std::ranges::count(seats, peer.first, &Seat::address) == 0;
  });
  for (std::size_t slot = 0; slot < taken.size(); ++slot) {
    std::unique_ptr<Peer>& peer = peers_[seats.at(slot).address];
    if (!peer && slot != own) peer = network_.connect(seats[slot].address, job_);
  }
  // Each starts with its neighbours, so that they do not all ask the same ones.
  std::atomic<std::size_t> next_turn = 1;
  const auto pull = [&] {
    for (std::size_t turn = 0; (turn = next_turn++) < taken.size();) {
      const std::size_t slot = (own + turn) % taken.size();
      auto parcel = fetch(
          seats[slot].address,
          {cut.epoch, cut.attempt, static_cast<std::uint32_t>(step), own, 0, kCredit}, cancelled);
      if (!parcel) return false;
      taken[slot] = std::move(*parcel);
    }
    return true;
  };
  std::vector<std::future<bool>> others;
  // Where no thread can be had, a deferred pull finds that the others have done its part.
  while (others.size() + 2 < std::min(taken.size(), kParallelPulls + 1))
    others.push_back(std::async(std::launch::async | std::launch::deferred, pull));
  bool is_whole = pull();
  for (auto& other : others) is_whole &= other.get();
  return is_whole ? std::optional(std::move(taken)) : std::nullopt;
}

/// A peer that has failed or died is waited for too: the coordinator then cancels the batch.
std::optional<std::string> ShuffleExchange::fetch(const std::string& address, ShufflePull request,
                                                  const std::atomic<bool>& cancelled) {
  Peer* const peer = peers_.at(address).get();
  std::string parcel;
  auto warn_at = Clock::now() + kLongTrouble;
  while (!cancelled) {
    try {
      request.offset = parcel.size();
      std::optional<ShuffleChunk> chunk = peer->pull(request);
      if (!chunk) continue;
      if (chunk->last && parcel.empty()) return std::move(chunk->bytes);
      parcel.append(chunk->bytes);
      if (chunk->last) return parcel;
    } catch (const Retry& trouble) {
      if (Clock::now() >= warn_at) {
        warn_at = Clock::time_point::max();
        log_warning(
            fmt::format("the shuffle waits for the worker at {}: {}", address, trouble.what()));
      }
      std::this_thread::sleep_for(kPause);
    }
  }
  return std::nullopt;
}

std::optional<ShuffleChunk> ShuffleExchange::serve(const ShufflePull& request) {
  std::unique_lock lock(mutex_);
  const auto is_offered = [&] {
    return attempt_ == std::pair(request.epoch, request.attempt) && parcels_.contains(request.step);
  };
  if (!offered_.wait_for(lock, kLongPoll, is_offered)) return std::nullopt;
  const std::shared_ptr<const Parcels> parcels = parcels_[request.step];
  lock.unlock();

  const std::string& parcel = parcels->at(request.receiver);
  ShuffleChunk chunk{parcel.substr(request.offset, std::min(request.credit, kCredit))};
  chunk.last = request.offset + chunk.bytes.size() == parcel.size();
  return chunk;
}

}  // namespace tine::detail
