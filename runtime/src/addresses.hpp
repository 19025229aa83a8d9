#pragma once

#include "flags.hpp"
#include "tine/detail/cluster_node.hpp"
#include "tine/detail/plan.hpp"
#include "tine/run.hpp"

namespace tine::detail {

struct KafkaSettings;

// What flags that take [NAME=] call the addresses that are no source or sink.
inline const std::string kDeadLetters = "dead-letter";
inline const std::string kDeltaLog = "delta-log";

/// For the address of that name.
KafkaSettings kafka_settings(const Flags& flags, const std::string& name);

/// `flags.engine`, with a factory for each address. Throws if an address is wrong; it neither
/// connects nor writes.
EngineOptions bind_addresses(const Flags& flags, const Connectors& own);

/// The same for `flags.cluster`, which must be set. The network is left out, since it takes a port.
ClusterOptions bind_cluster(const Flags& flags, bool read_only = false);

/// Tells the formats of the sinks where their output goes, which registers their schemas unless it
/// `only_checks`. Throws Error if a format and its address do not fit. Each must be bound.
void connect_formats(const Plan& plan, const Flags& flags, const EngineOptions& options,
                     bool only_checks);

}  // namespace tine::detail
