#pragma once

#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

namespace tine::detail {

/// The part of a plan that runs while new states are filled with what the job has already read.
class FillScope {
 public:
  /// Throws Error if one of the states cannot be filled.
  FillScope(const Plan& plan, const Fill& fill);

  bool runs(std::size_t node) const { return feeders_.contains(node) || fresh_.contains(node); }
  /// Whether what `from` gives reaches `to`, which it is an input of.
  bool connects(std::size_t from, std::size_t to) const;

  /// The stored tables that give their rows again: by node, the index of the state.
  const std::map<std::size_t, std::size_t>& tables() const { return tables_; }
  /// The indexes of the sources that are read again.
  const std::set<std::size_t>& sources() const { return sources_; }
  /// Whether all the sources that reach the node are.
  bool has_history(std::size_t node) const { return with_history_.contains(node); }

 private:
  /// Returns whether the node has anything to give.
  bool feed(std::size_t node, const std::string& target, bool from_sources);
  void check_look_ups() const;

  const Plan& plan_;
  /// By node, the state that it writes, if that has rows from before.
  std::map<std::size_t, std::size_t> stored_;
  /// The filled states' nodes, and what is upstream of them.
  std::set<std::size_t> feeders_;
  std::set<std::size_t> with_history_;
  /// The new states among those, and what is downstream of them short of a stored state.
  std::set<std::size_t> fresh_;
  std::map<std::size_t, std::size_t> tables_;
  std::set<std::size_t> sources_;
};

}  // namespace tine::detail
