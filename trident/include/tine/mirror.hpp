#pragma once

#include "tine/table.hpp"

namespace tine {

/// For Topology::mirror: the time at which the database committed each change.
struct CommitTime {};
inline constexpr CommitTime commit_time;

/// A table that follows one of a database. An as-of join can read it.
template <class K, class V>
class Mirror : public Table<K, V> {
 public:
  /// Each row that is inserted or that a snapshot brings, once. It has the mirror's event time.
  Stream<V> inserts(detail::Here here = {}) const {
    return detail::stream_at<V>(
        detail::add_transform(points_.inserts, {"inserts", here}, detail::value_decoder<V>()));
  }

 private:
  friend detail::Access;
  template <class, class>
  friend class Grouped;

  explicit Mirror(const detail::MirrorPoint& points) : Table<K, V>(points.table), points_(points) {}

  detail::MirrorPoint points_;
};

}  // namespace tine
