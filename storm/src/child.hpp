#pragma once

#include <future>
#include <thread>
#include <utility>

#include "graph.hpp"
#include "message_buffer.hpp"
#include "tine/detail/child_process.hpp"

namespace tine::storm {

using detail::Descriptor;

/// A running program, with which messages that end in a line "end" are exchanged. Its stderr goes
/// to the log. It dies with this object, and with this process.
class Child {
 public:
  /// It has exited, or is about to.
  class Closed : public Error {
   public:
    using Error::Error;
  };

  /// `title` starts each line of its stderr in the log.
  Child(const Shell& shell, std::string title);
  ~Child();

  /// Queues a message, for `receive` to write.
  void send(std::string_view message);
  std::size_t unsent() const { return unsent_.size(); }

  /// The next message, valid until the next call. It may return none early, and does once
  /// the deadline passes or `wake` is readable. Throws tine::Error if no message can ever come.
  std::optional<std::string_view> receive(Clock::time_point deadline, int wake = -1);

  /// Gives it so long to exit, and kills it with all that it started. Returns how it ended, with
  /// the last of its stderr.
  std::string end(Duration grace);

 private:
  void keep(const Shell& shell, int input, Descriptor output, std::promise<void> started);
  void relay(int errors);

  const std::string title_;
  /// With both ends of its stdin open here, a write never raises SIGPIPE.
  Descriptor its_input_;
  Descriptor input_;
  Descriptor output_;
  std::optional<detail::ChildProcess> process_;

  std::string unsent_;
  MessageBuffer received_;

  /// The keeper's, until it is joined.
  std::string last_errors_;
  std::atomic<bool> ended_ = false;
  /// The kernel kills a child when the thread that forked it ends, so that is a thread of its own.
  std::thread keeper_;
};

}  // namespace tine::storm
