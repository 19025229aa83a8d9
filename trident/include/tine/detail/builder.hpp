#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <source_location>
#include <string>

#include "tine/detail/key_codec.hpp"
#include "tine/detail/operator.hpp"
#include "tine/detail/reply.hpp"
#include "tine/results.hpp"

namespace tine::detail {

/// As a default argument, the line of the job that calls an operator.
class Here {
 public:
  Here(std::source_location where = std::source_location::current()) : where_(where) {}

  /// "map (job.cpp:12)", or with a name, "window \"busy\" (job.cpp:12)".
  std::string operator()(std::string_view what, std::string_view name = {}) const;

 private:
  std::source_location where_;
};

/// Makes an Op for each thread, from copies of `arguments`.
template <class Op, class... Arguments>
auto maker(Arguments... arguments) {
  static_assert((std::copy_constructible<Arguments> && ...),
                "tine: each thread gets its own copy of a function, so it must be copyable");
  return [=](const OperatorSetup& setup) -> std::unique_ptr<Operator> {
    return std::make_unique<Op>(setup, arguments...);
  };
}

/// A point of the plan being built. Every stream, group and table is a typed handle on one.
struct PlanPoint {
  Plan* plan = nullptr;
  Outlet outlet;

  PlanNode& node() const { return plan->nodes[outlet.node]; }
  PlanPoint output(std::size_t index) const { return {plan, {outlet.node, index}}; }

  /// Adds a node that reads this point on port 0, and its own `inputs` on the next ports.
  PlanPoint then(PlanNode next) const;
  /// Declares a state of the operator that will read this point.
  std::size_t add_state(PlanState state) const;
  void require_event_time(const std::string& reader) const;
  void set_event_time(const std::string& name, const EventTimeSpec& spec) const;
  void limit_parallelism(std::size_t threads) const;
};

/// Throws, naming the operator, unless `holds`.
void require(bool holds, const std::string& name, std::string_view rule);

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
  template <class Table>
  static std::size_t state(const Table& table) {
    return table.state_;
  }
  template <class Collection>
  static auto& entries(Collection& collection) {
    return collection.entries_;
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
constexpr bool holds_view() {
  if constexpr (std::same_as<T, std::string_view>) {
    return true;
  } else if constexpr (HasCodec<T> || Text<T>) {
    return false;
  } else if constexpr (Optional<T> || Collection<T> || Mapping<T>) {
    return holds_view<typename T::value_type>();
  } else if constexpr (Tuple<T>) {
    return []<std::size_t... kAt>(std::index_sequence<kAt...>) {
      return (holds_view<std::remove_cvref_t<std::tuple_element_t<kAt, T>>>() || ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (Described<T>) {
    return []<class... Member>(boost::mp11::mp_list<Member...>) {
      return (holds_view<MemberType<T, Member>>() || ...);
    }(boost::mp11::mp_rename<Members<T>, boost::mp11::mp_list>());
  } else {
    return false;
  }
}

template <class T>
constexpr void require_owned() {
  static_assert(!holds_view<T>(),
                "tine: this value is kept after its record's bytes are gone, so it must hold "
                "std::string, not std::string_view");
}

/// Whether write_json takes T, asked without a compile error.
template <class T>
constexpr bool has_json() {
  if constexpr (HasCodec<T> || Text<T> || std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                std::same_as<T, Time> || Span<T> || std::same_as<T, std::monostate>) {
    return true;
  } else if constexpr (Optional<T> || Collection<T> || Mapping<T>) {
    return has_json<typename T::value_type>();
  } else if constexpr (Tuple<T>) {
    return []<std::size_t... kAt>(std::index_sequence<kAt...>) {
      return (has_json<std::remove_cvref_t<std::tuple_element_t<kAt, T>>>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (Described<T>) {
    return []<class... Member>(boost::mp11::mp_list<Member...>) {
      return (has_json<MemberType<T, Member>>() && ...);
    }(boost::mp11::mp_rename<Members<T>, boost::mp11::mp_list>());
  } else {
    return false;
  }
}

}  // namespace tine::detail
