#pragma once

#include <mutex>

#include "multilang.hpp"
#include "tuple_bytes.hpp"

namespace tine::storm {

class BoltTask;

/// A bolt in a child process. A thread of its own talks to the child, between batches too.
class ShellBolt final : public Bolt {
 public:
  explicit ShellBolt(BoltTask& task);
  ~ShellBolt() override;

  /// Queues the tuple. The queue is no longer than a batch, which waits for `has_read_all`.
  void execute(const Tuple& input, Collector& out) override;

  /// Whether the child has answered a heartbeat that followed all its input. Throws if no child
  /// will ever start.
  bool has_read_all();
  /// The same of its ticks alone, and of the rest alone.
  bool has_read_ticks();
  bool has_read_tuples();
  void drop_unsent();

 private:
  struct Input {
    TupleId id;
    std::string json;
    bool is_tick = false;
    /// An earlier child may have died of it, so it is sent with no other.
    bool alone = false;
  };

  void wake();
  void serve();
  /// Returns when the bolt is destroyed, and throws the child's fault.
  void converse();
  void send_input();
  void obey(const Command& command);
  void confirm();
  /// Fails what a lost child was sent, or queues it for the next.
  void recover(bool hung);

  BoltTask& task_;
  Descriptor wake_;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  std::deque<Input> queue_;
  /// Sent, and not known to have been read. Only the thread changes it.
  std::deque<Input> sent_;
  /// How many of those two are ticks.
  std::size_t ticks_ = 0;
  bool started_ = false;
  std::exception_ptr failure_;

  // The thread's own.
  Multilang child_;
  /// How many of `sent_` came before the unanswered heartbeat.
  std::size_t before_heartbeat_ = 0;
  /// The last tuple that a child is known to have read.
  TupleId read_ = 0;
  std::thread thread_;
};

}  // namespace tine::storm
