#pragma once

#include <condition_variable>
#include <map>
#include <shared_mutex>

#include "tine/detail/view_reads.hpp"

namespace tine::detail {

/// A worker's latest view, and for a moment those before, from which it answers queries' reads.
/// Safe on any thread.
class KeptViews {
 public:
  /// The latest that `is_settled`, as in LatestCommit, is kept until there is another.
  void add(Placement placement, std::shared_ptr<const View> view, bool is_settled = true);
  /// Until `clear`: gives the output through a txid that is still to be delivered.
  void set_output(std::function<std::string(TxId)> output);
  /// Lets go of the views whose time is up. They hold deltas in memory.
  void prune();
  /// Returns once no view is in use.
  void clear();

  /// Takes a ViewRead and gives a ViewReply. Throws Retry if it has no such view.
  std::string read(std::string_view request);

 private:
  using Clock = std::chrono::steady_clock;
  struct Kept {
    std::shared_ptr<const View> view;
    Clock::time_point until = Clock::time_point::max();
    std::map<std::uint64_t, Clock::time_point> leases;
    /// By holder, the output that is being read.
    std::map<std::uint64_t, std::string> outputs;
  };

  std::shared_ptr<const View> find(const ViewRead& request);
  ViewReply read_output(const ViewRead& request);

  /// Held, shared, for the whole of a read.
  std::shared_mutex reading_;
  std::mutex mutex_;
  std::condition_variable added_;
  Placement placement_;
  std::map<TxId, Kept> views_;
  std::optional<TxId> settled_;
  std::function<std::string(TxId)> output_;
};

}  // namespace tine::detail
