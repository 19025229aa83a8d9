#pragma once

#include <mutex>
#include <thread>

#include "graph_task.hpp"
#include "router.hpp"

namespace tine::storm {

class ShellSpout;

/// One spout, and the tuples that it has yet to hear of. It outlasts failed batches.
class SpoutTask final : public GraphTask, public SpoutCollector {
 public:
  /// Opens the spout.
  SpoutTask(const Graph& graph, const Component& declared, std::size_t index,
            const detail::Context& context);
  /// Tells the spout what became of each tuple, and closes it.
  ~SpoutTask() override;

  std::vector<TaskId> emit(Values values, Value message_id, To to) override;

  /// Calls the spout, and fills `chunk` with up to `limit` tuples for this batch. `first` is the
  /// first one's root.
  void read(TxId txid, Root first, std::size_t limit);
  std::vector<Emission> chunk;
  std::int64_t chunk_offset = 0;

  /// Once a batch has read: has a child with a backlog go on until the next `read`, since bolts may
  /// hold the batch for long.
  void read_ahead();

  /// The tree with this root failed, in the present batch.
  void fail(std::int64_t offset);
  /// Every batch that has not committed has failed.
  void fail_uncommitted();
  /// Tells the spout what is known of its tuples, and deactivates it until the next `read`.
  void pause();

  /// It had nothing when it was last asked, and has heard of all its tuples.
  bool drained() const { return !ahead_.joinable() && idle_ && unheard() == 0; }

 private:
  struct Unread {
    Emission emission;
    Value message_id;
  };
  struct Pending {
    std::int64_t offset;
    /// It is acked once this has committed.
    TxId txid;
    Value message_id;
    bool failed = false;
  };

  detail::TaskRows& rows(const std::string& name, const detail::Schema& key,
                         const detail::Schema& value) override;
  /// Those that the spout has emitted and not heard of.
  std::size_t unheard() const;
  /// Moves the tuples whose outcome is known to `decided_`.
  void decide();
  /// Tells the spout of one of those, if there is any.
  bool tell_outcome();
  void work_ahead(const std::stop_token& stop);

  const bool tracks_;
  const std::atomic<TxId>& committed_;
  Router router_;
  std::deque<Unread> unread_;
  /// In offset order. It alone is used both by the executor and by `ahead_` while that runs.
  std::deque<Pending> pending_;
  mutable std::mutex pending_mutex_;
  std::deque<Pending> decided_;
  bool active_ = false;
  bool idle_ = false;
  ShellSpout* shell_ = nullptr;
  std::unique_ptr<Spout> spout_;
  /// This batch takes only what was read ahead.
  bool was_ahead_ = false;
  std::exception_ptr ahead_failure_;
  std::jthread ahead_;
};

}  // namespace tine::storm
