#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "graph_task.hpp"
#include "router.hpp"

namespace tine::storm {

class ShellBolt;

struct FailedTuple {
  Lineage lineage;
  /// "bolt "count", task 3 failed a tuple"
  std::string cause;
};

/// Where one thread's tasks of a bolt leave what they give, from any thread, for their operator.
struct Outflow {
  /// Also guards what each task knows of its tuples.
  std::mutex mutex;
  std::vector<Emission> emitted;
  std::vector<FailedTuple> failed;

  /// Set, with the thread that it belongs to, while the operator has its turn in a batch.
  detail::Context* context = nullptr;
  std::thread::id executor;
  bool closing = false;
  /// For senders that are too far ahead of that turn.
  std::condition_variable room;

  /// The operator has something to look at.
  bool news = false;
  std::condition_variable arrived;
  /// With the lock held.
  void announce() {
    news = true;
    arrived.notify_one();
  }
};

/// One bolt, and the tuples that it has yet to ack. Only its operator's thread calls it, but for
/// the Collector's functions and their forms by id.
class BoltTask final : public GraphTask, public Collector {
 public:
  /// Prepares the bolt, so it is made during the operator's turn.
  BoltTask(const Graph& graph, const Component& declared, std::size_t index, Outflow& outflow);
  ~BoltTask() override;

  std::vector<TaskId> emit(std::span<const Tuple> anchors, Values values, To to) override;
  void ack(const Tuple& input) override { ack(detail::StormAccess::id(input)); }
  void fail(const Tuple& input) override { fail(detail::StormAccess::id(input)); }

  std::vector<TaskId> emit_by_id(std::span<const TupleId> anchors, Values values, const To& to);
  /// Returns whether the tuple was waiting for it.
  bool ack(TupleId id);
  void fail(TupleId id, std::string_view cause = "failed a tuple");
  void fail_through(TupleId last, std::string_view cause);
  /// Whether it is unacked and comes only from spouts, whose tuples may be executed twice.
  bool may_repeat(TupleId id) const;
  /// Has the operator look at this task again.
  void announce();

  void execute(std::size_t stream, TaskId sender, Values values, Lineage lineage);
  void tick();

  /// Once it has had all of a batch's input: whether the batch need wait for it no longer. Fails
  /// the tuples that have timed out.
  bool settle();
  bool owes_acks() const;
  /// Ends its part in a batch. Returns the longest time for which it had input and acked none.
  Clock::duration end_batch();
  /// The batch has failed, so its tuples no longer matter.
  void forget();

 private:
  class Rows;
  using Open = std::map<TupleId, Lineage>;

  detail::TaskRows& rows(const std::string& name, const detail::Schema& key,
                         const detail::Schema& value) override;
  Lineage lineage_of(std::span<const TupleId> anchors) const;
  // With the lock held.
  void close(Open::iterator tuple);
  void close_failed(Open::iterator tuple, std::string_view cause);

  Outflow& outflow_;
  Router router_;
  TupleId last_id_ = 0;
  Open open_;
  Clock::time_point last_tick_;
  /// Set while it has taken all its input and the batch waits for acks.
  std::optional<Clock::time_point> quiet_since_;
  Clock::duration longest_quiet_{0};
  std::vector<std::unique_ptr<Rows>> states_;
  ShellBolt* shell_ = nullptr;
  std::unique_ptr<Bolt> bolt_;
};

}  // namespace tine::storm
