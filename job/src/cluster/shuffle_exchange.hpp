#pragma once

#include <condition_variable>
#include <mutex>

#include "tine/detail/cluster_record.hpp"
#include "tine/detail/exchange.hpp"

namespace tine::detail {

/// Workers pull their parcels from each other in chunks, each request granting credit for one. So
/// no worker is sent bytes before it has reached that step, and none is ever blocked in a send.
class ShuffleExchange final : public Exchange {
 public:
  ShuffleExchange(Network& network, std::string job) : network_(network), job_(std::move(job)) {}

  /// Before the epoch's first batch.
  void set_seats(std::vector<Seat> seats, WorkerId own);

  std::optional<Parcels> swap(const Cut& cut, std::size_t step, Parcels given,
                              const std::atomic<bool>& cancelled) override;
  /// For Peer::pull.
  std::optional<ShuffleChunk> serve(const ShufflePull& request);

 private:
  std::optional<std::string> fetch(const std::string& address, ShufflePull request,
                                   const std::atomic<bool>& cancelled);

  Network& network_;
  const std::string job_;
  /// By address. Only the thread in `swap` changes the map.
  std::map<std::string, std::unique_ptr<Peer>> peers_;

  std::mutex mutex_;
  std::condition_variable offered_;
  std::vector<Seat> seats_;
  WorkerId own_ = 0;
  /// By step, the parcels of one attempt. The next is not cut until every worker has had its own.
  std::pair<Epoch, Attempt> attempt_;
  std::map<std::size_t, std::shared_ptr<const Parcels>> parcels_;
};

}  // namespace tine::detail
