#pragma once

#include "child.hpp"
#include "graph_task.hpp"

namespace tine::storm {

/// A message from a child. Its functions throw tine::Error if it is malformed.
class Command {
 public:
  explicit Command(Value message) : message_(std::move(message)) {}

  const std::string& name() const { return needed("command").as_string(); }
  /// Null if it is missing.
  const Value& member(std::string_view name) const;
  const Value& needed(std::string_view name) const;

  // Of an emit.
  const Values& values() const { return needed("tuple").as_list(); }
  To to() const;

 private:
  Value message_;
};

/// The part of Storm's multilang protocol that spouts and bolts share, and a task's child through
/// its restarts. It is for one thread at a time.
class Multilang {
 public:
  class Hung : public Error {
   public:
    using Error::Error;
  };

  explicit Multilang(const GraphTask& task) : task_(task) {}
  Multilang(const Multilang&) = delete;
  ~Multilang() { stop(); }

  bool running() const { return child_.has_value(); }
  /// When `start` may next be called.
  Clock::time_point restart_at() const { return restart_at_; }
  /// Starts a child, and sends it the handshake.
  void start();
  /// Whether this child has answered with a sync.
  bool ready() const { return ready_; }

  void send(std::string_view message) { child_->send(message); }
  std::size_t unsent() const { return child_->unsent(); }
  /// Sends a message that it must answer with a sync.
  void ask(std::string_view message);
  bool owes_sync() const { return silent_since_.has_value(); }
  /// Tells it where an emit went, if it asked.
  void answer(const Command& emit, const std::vector<TaskId>& targets);

  /// The next command but a log, an error or a metric. As Child::receive, it may return none.
  /// Throws tine::Error if the child has died, hung or printed garbage: then call `restart_later`.
  std::optional<Command> receive(Clock::time_point deadline, int wake = -1);
  /// How many errors its children have reported.
  std::uint64_t errors() const { return errors_; }
  /// Whether the last command came straight after an error.
  bool follows_error() const { return follows_error_; }
  /// The child has done some work, so the next one need not wait long.
  void forgive() { back_off_ = {}; }

  /// Ends the child and reports the fault. Throws tine::Error if no child will ever start.
  void restart_later(const std::exception& fault);

 private:
  void stop();
  void remove_pid_directory();
  /// Returns whether it was one of the commands that need no answer.
  bool take_report(const Command& command);

  const GraphTask& task_;
  std::optional<Child> child_;
  std::filesystem::path pid_directory_;
  bool greeted_ = false;
  bool ready_ = false;
  std::optional<Clock::time_point> silent_since_;
  std::uint64_t errors_ = 0;
  /// The last line of this child's last error, which in a traceback is the exception.
  std::string last_error_;
  bool last_was_error_ = false;
  bool follows_error_ = false;
  bool warned_of_metric_ = false;

  Clock::time_point started_at_;
  Clock::time_point restart_at_;
  Duration back_off_{0};
  /// Counts down until any child is ready.
  std::optional<int> tries_left_ = 3;
};

}  // namespace tine::storm
