#pragma once

#include <utility>

#include "tine/detail/context.hpp"
#include "tine/detail/functions.hpp"

namespace tine::detail {

struct OperatorSetup {
  Context& context;
  const Plan& plan;
  std::size_t node;
};

/// For Meta::rank.
inline std::uint32_t rank_of(std::string_view bytes) {
  return static_cast<std::uint32_t>(stable_hash(bytes) >> 34) | 1;
}

/// One thread's instance of a plan node. After a failed batch it is destroyed and made anew, so it
/// need not clean up. Between batches it keeps nothing that matters outside its rows.
class Operator {
 public:
  explicit Operator(const OperatorSetup& setup)
      : context_(setup.context), plan_(setup.plan), node_(setup.node) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  virtual void push(std::size_t port, Chunk chunk) = 0;
  /// If its node shuffles: this thread has no more input for it in this batch.
  virtual void send() {}
  /// All of the batch's input has arrived, from every thread.
  virtual void finish() {}

  void connect(std::size_t output, Operator& target, std::size_t port);

  // The rest is for the operator itself and its parts.

  Context& context() const { return context_; }
  std::size_t node_id() const { return node_; }
  const PlanNode& node() const { return plan_.nodes[node_]; }
  const Plan& plan() const { return plan_; }

  bool has_readers(std::size_t output = 0) const {
    return output < outputs_.size() && !outputs_[output].empty();
  }
  void emit(std::size_t output, Chunk chunk);
  /// What it emits there is metered apart from its results.
  void set_late_output(std::size_t output) { late_output_ = output; }

  void check_wanted() const {
    if (context_.interrupted.load(std::memory_order_relaxed)) [[unlikely]] {
      context_.poll();
    }
  }

  /// Runs user code, blaming what it throws on `origin`.
  template <class Action>
  void guarded(const Meta& origin, Action action) {
    try {
      check_wanted();
      action();
    } catch (...) {
      context_.threw(node_, origin);
    }
  }

  /// Has `function(walk)` go through the chunk. While an exception is being handled, it calls
  /// `failed` with that item's index, and goes on with the next.
  template <class Function, class Failed>
  void walk(Chunk chunk, Function function, Failed failed) {
    static_assert(sizeof context_.interrupted == sizeof(bool));
    Walk walk{chunk, reinterpret_cast<const bool*>(&context_.interrupted)};
    while (walk.at < chunk.size) {
      try {
        check_wanted();
        function(walk);
      } catch (...) {
        failed(walk.at++);
      }
    }
  }

  /// The same, blaming the items' origins. If it returns false, the batch is lost.
  template <class Function>
  bool walk(Chunk chunk, Function function) {
    bool is_whole = true;
    walk(chunk, function, [&](std::size_t at) {
      context_.threw(node_, *chunk.meta(at));
      is_whole = false;
    });
    return is_whole;
  }

  /// A piece for each item, until `out` is next used. None if the batch is lost.
  std::span<const std::string_view> pick(Picking& picking, Chunk chunk, Pieces& out);

 private:
  struct Target {
    Operator* reader;
    std::size_t port;
  };

  Context& context_;
  const Plan& plan_;
  std::size_t node_;
  std::vector<std::vector<Target>> outputs_;
  std::size_t emitted_ = 0;
  std::optional<std::size_t> late_output_;
};

/// Has `function(walk)` go through a chunk outside any batch. What it throws goes to the caller.
template <class Function>
void walk_alone(Chunk chunk, Function function) {
  static constexpr bool kNever = false;
  Walk walk{chunk, &kNever};
  if (chunk.size > 0) function(walk);
}

/// Makes an Op for each thread, from copies of `arguments`.
template <class Op, class... Arguments>
auto maker(Arguments... arguments) {
  return [=](const OperatorSetup& setup) -> std::unique_ptr<Operator> {
    return std::make_unique<Op>(setup, arguments...);
  };
}

}  // namespace tine::detail
