#pragma once

#include <boost/intrusive/set.hpp>

#include "tine/detail/row.hpp"

namespace tine::detail {

/// Some rows, in key order. Each must have a Link just before it in memory, so that taking one out
/// needs no search.
class RowOrder {
  using Hook =
      boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>,
                                      boost::intrusive::link_mode<boost::intrusive::normal_link>>;

 public:
  struct Link : Hook {
    Row& row() { return *reinterpret_cast<Row*>(this + 1); }
  };

  void insert(Row& row) {
    // Keys often come in order.
    const auto hint = latest_ != nullptr ? std::next(links_.iterator_to(*latest_)) : links_.end();
    latest_ = new (link_of(row)) Link;
    links_.insert(hint, *latest_);
  }
  void erase(Row& row) {
    if (latest_ == link_of(row)) latest_ = nullptr;
    links_.erase(links_.iterator_to(*link_of(row)));
  }
  /// Takes out the first row, or gives null. After that, this may only be called again.
  Row* dismantle() {
    Link* const first = links_.unlink_leftmost_without_rebalance();
    return first != nullptr ? &first->row() : nullptr;
  }

  auto first_from(std::string_view key) { return links_.lower_bound(key); }
  auto end() { return links_.end(); }

  /// Of a few rows, these are most.
  void prefetch_rows() {
    if (links_.empty()) return;
    for (const auto& at : {links_.root(), links_.begin(), std::prev(links_.end())}) {
      __builtin_prefetch(&*at);
      __builtin_prefetch(&at->row() + 1);
    }
  }

 private:
  struct KeyOf {
    using type = std::string_view;
    type operator()(const Link& link) const { return const_cast<Link&>(link).row().key(); }
  };

  static Link* link_of(Row& row) { return reinterpret_cast<Link*>(&row) - 1; }

  boost::intrusive::set<Link, boost::intrusive::key_of_value<KeyOf>,
                        boost::intrusive::constant_time_size<false>>
      links_;
  Link* latest_ = nullptr;
};

}  // namespace tine::detail
