#pragma once

#include <algorithm>
#include <boost/describe/class.hpp>
#include <map>

#include "tine/time.hpp"

namespace tine::detail {

/// The nodes that have due rows left after a batch, each with the least watermark that any thread
/// has fired it through.
struct FiredThrough {
  std::map<std::size_t, Time> by_node;

  Time of(std::size_t node) const {
    const auto found = by_node.find(node);
    return found == by_node.end() ? Time::max() : found->second;
  }
  void add(std::size_t node, Time time) {
    by_node.insert_or_assign(node, std::min(of(node), time));
  }
  void add(const FiredThrough& other) {
    for (const auto& [node, time] : other.by_node) add(node, time);
  }

  BOOST_DESCRIBE_CLASS(FiredThrough, (), (by_node), (), ())
};

}  // namespace tine::detail
