#pragma once

#include "multilang.hpp"

namespace tine::storm {

/// A spout in a child process. Each call waits for the child's sync.
class ShellSpout final : public Spout {
 public:
  ShellSpout(const GraphTask& task, SpoutCollector& out) : child_(task), out_(out) {}

  void activate() override;
  void next_tuple(SpoutCollector& out) override;
  void ack(const Value& message_id) override { tell_of("ack", message_id); }
  void fail(const Value& message_id) override { tell_of("fail", message_id); }
  void deactivate() override;

  /// Whether a child answered the last `next_tuple`, and without an error.
  bool answered() const { return answered_; }

 private:
  void tell_of(std::string_view outcome, const Value& message_id);
  /// Does nothing while there is no child.
  void tell(std::string_view command);
  void emit(const Command& command);

  Multilang child_;
  SpoutCollector& out_;
  /// Counts the children. As in Storm, none hears of the tuples of the one before.
  std::int64_t life_ = 0;
  bool answered_ = false;
};

}  // namespace tine::storm
