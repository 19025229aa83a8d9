#pragma once

#include "flags.hpp"
#include "tine/detail/engine.hpp"

namespace tine::detail {

/// Prints the ACLs and topics that the job needs in Kafka, if it uses any. Returns why it could not
/// create a topic that is missing, if so.
std::optional<std::string> print_kafka_needs(const Flags& flags, const std::string& job,
                                             const JobIdentity& identity);

}  // namespace tine::detail
