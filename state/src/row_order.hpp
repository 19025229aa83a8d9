#pragma once

#include <boost/intrusive/set.hpp>

#include "tine/detail/row.hpp"

namespace tine::detail {

/// Some rows of one shard, in key order. Each must have a Link just before it in memory, so that
/// taking one out needs no search.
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

  auto first_from(std::string_view key) { return links_.lower_bound(key); }
  auto end() { return links_.end(); }

 private:
  struct KeyOf {
    using type = std::string_view;
    type operator()(const Link& link) const { return const_cast<Link&>(link).row().key(); }
  };

  static Link* link_of(Row& row) { return reinterpret_cast<Link*>(&row) - 1; }

  boost::intrusive::set<Link, boost::intrusive::key_of_value<KeyOf>> links_;
  Link* latest_ = nullptr;
};

}  // namespace tine::detail
