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
  /// The same of its ticks alone.
  bool has_read_ticks();
  void drop_unsent();

 private:
  struct Input {
    TupleId id;
    std::string json;
  };

  void wake();
  void serve();
  /// Returns when the bolt is destroyed, and throws the child's fault.
  void converse();
  void send_input();
  void obey(const Command& command);
  void confirm(TupleId through);

  BoltTask& task_;
  Descriptor wake_;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  std::deque<Input> queue_;
  /// The last tuple that left the queue for a child, the last that a child has read or died with,
  /// and the last tick.
  TupleId sent_ = 0;
  TupleId read_ = 0;
  TupleId tick_ = 0;
  bool started_ = false;
  std::exception_ptr failure_;

  // The thread's own.
  Multilang child_;
  /// The last tuple before the latest heartbeat.
  TupleId before_heartbeat_ = 0;
  std::thread thread_;
};

}  // namespace tine::storm
