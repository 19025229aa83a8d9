#pragma once

#include "tine/detail/kafka.hpp"

namespace tine::detail {

/// Deletes the delta log of the job with this UUID, if there is one. `address` is one that
/// `kafka_log` takes.
void erase_kafka_log(std::string_view address, const KafkaSettings& settings,
                     const std::string& uuid);

}  // namespace tine::detail
