#pragma once

#include <chrono>
#include <deque>

#include "fired_through.hpp"
#include "inputs.hpp"
#include "tine/detail/bound_job.hpp"
#include "tine/detail/buffer.hpp"
#include "tine/detail/exchange.hpp"
#include "tine/detail/view.hpp"

namespace tine::detail {

/// What a worker's executors share while they process one batch. Step 0 reads the sources, and step
/// N ends stage N - 1. Steps end at a barrier, and each part has one writer between two barriers.
class SharedBatch {
 public:
  explicit SharedBatch(const BoundJob& job);

  /// What thread `from`, of any worker, has sent this worker's thread `to` for a node.
  std::string_view incoming(std::size_t node, std::size_t from, std::size_t to) const;
  /// Whether this worker reads the partition.
  bool reads(std::uint32_t partition) const;

  /// Whether workers have anything for each other after this step.
  bool has_parcels(std::size_t step) const;
  /// After step 0, how far its `changed` partitions have come. After a later one, what it has
  /// shuffled and left unfinished.
  Parcels pack(std::size_t step) const;
  void unpack(std::size_t step, Parcels parcels);

  /// The wall clock, which stands still while work is unfinished.
  Time operators_now() const {
    return cut.from.unfinished.empty() ? cut.now : cut.from.unfinished.now;
  }

  /// What each thread may keep in its row caches. One with little leaves the more to the others.
  std::size_t cache_share() const;

  /// Lets go of what only this batch needed.
  void release();

  Cut cut;
  std::chrono::steady_clock::time_point started;
  std::shared_ptr<const View> view;
  Inputs inputs;
  // These three are known once the sources have been read.
  /// This worker's partitions that have moved, or whose readers say something new.
  std::vector<std::uint32_t> changed;
  bool has_input = false;
  /// By source.
  std::vector<Time> watermarks;
  /// Of the stages that have ended. It has other workers' too, wherever a later stage needs them.
  FiredThrough unfinished;
  /// By this worker's sender, then by node and receiver.
  std::vector<std::vector<Buffer>> shuffled;
  /// By this worker's thread, the bytes of its row caches when the last batch ended.
  std::vector<std::size_t> cached;

 private:
  /// Calls `visit(node, from, to)`, with threads counted within their workers, in a parcel's order.
  template <class Visit>
  void for_each_route(std::size_t step, Visit visit) const;
  std::size_t received_at(std::size_t node, std::size_t from, std::size_t to) const;

  const BoundJob& job_;
  /// By stage, the nodes that take their input from every thread.
  std::vector<std::vector<std::size_t>> shuffling_;
  std::deque<Parcels> parcels_;
  /// Views into those.
  std::vector<std::string_view> received_;
};

}  // namespace tine::detail
