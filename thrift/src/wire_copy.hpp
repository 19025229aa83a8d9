#pragma once

#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tine/detail/node_service.hpp"
#include "tine_types.h"

namespace tine::wire {

BOOST_DESCRIBE_STRUCT(BundleFile, (), (path, sha256, executable))
BOOST_DESCRIBE_STRUCT(Bundle, (), (files, entry, arguments, memory_limit, operands))
BOOST_DESCRIBE_STRUCT(ProcessInfo, (),
                      (number, node, state, pid, address, restarts, resident_bytes, failure))
BOOST_DESCRIBE_STRUCT(JobInfo, (),
                      (name, state, workers, standbys, version, entry, arguments, memory_limit,
                       processes, note))
BOOST_DESCRIBE_STRUCT(NodeInfo, (), (address, leader, max_processes, processes))
BOOST_DESCRIBE_STRUCT(Listing, (), (jobs, nodes, delta_log))
BOOST_DESCRIBE_STRUCT(LogTail, (), (process, node, text))

}  // namespace tine::wire

namespace tine::detail {

/// Between a generated type and its plain twin, either way. Thrift has no unsigned numbers.
template <class To, class From>
To wire_copy(const From& from) {
  namespace describe = boost::describe;
  namespace mp = boost::mp11;
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (std::is_integral_v<To>) {
    if (std::cmp_less(from, 0)) throw Error("a count or limit cannot be negative");
    return std::in_range<To>(from) ? static_cast<To>(from) : std::numeric_limits<To>::max();
  } else if constexpr (describe::has_describe_members<To>::value) {
    using Targets = describe::describe_members<To, describe::mod_public>;
    using Origins = describe::describe_members<From, describe::mod_public>;
    To to;
    mp::mp_for_each<mp::mp_transform<std::pair, Targets, Origins>>([&](auto members) {
      using Target = decltype(members.first);
      using Origin = decltype(members.second);
      static_assert(std::string_view(Target::name) == Origin::name);
      auto& member = to.*Target::pointer;
      member = wire_copy<std::remove_reference_t<decltype(member)>>(from.*Origin::pointer);
    });
    return to;
  } else {
    To to;
    for (const auto& element : from) to.push_back(wire_copy<typename To::value_type>(element));
    return to;
  }
}

inline std::int32_t to_wire(std::uint32_t count) { return wire_copy<std::int32_t>(count); }

}  // namespace tine::detail
