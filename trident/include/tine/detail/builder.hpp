#pragma once

#include <functional>
#include <string>

#include "tine/detail/kernels.hpp"
#include "tine/detail/key_codec.hpp"
#include "tine/detail/shard.hpp"
#include "tine/results.hpp"

namespace tine::detail {

/// Lets operators reach the points of each other's handles.
struct Access {
  template <class Handle>
  static const PlanPoint& point(const Handle& handle) {
    return handle.point_;
  }
  template <class Topology>
  static Plan& plan(Topology& topology) {
    return topology.plan_;
  }
  template <class Topology, class... Arguments>
  static void read_param(Topology& topology, const Arguments&... arguments) {
    topology.read_param(arguments...);
  }
  template <class Table>
  static const TablePoint& table(const Table& table) {
    return table.table_;
  }
  template <class Collection>
  static auto& entries(Collection& collection) {
    return collection.entries_;
  }
  template <class Driver>
  static auto select(const Driver& driver, const std::string& query) {
    return driver.select_rows(query);
  }
  template <class Handle, class... Arguments>
  static Handle make(Arguments&&... arguments) {
    return Handle(std::forward<Arguments>(arguments)...);
  }
};

template <class F, class T>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<F&, const T&>>;

template <class F, class T>
using KeyOf = Owned<std::invoke_result_t<F&, const T&>>;

/// The key of an ungrouped stream.
struct NoKey {
  std::monostate operator()(const auto& /*value*/) const { return {}; }
};

template <class T>
constexpr void require_owned() {
  static_assert(!has_leaf<T, kIsView>(),
                "tine: this value is kept after its record's bytes are gone, so it must hold "
                "std::string, not std::string_view");
}

}  // namespace tine::detail
