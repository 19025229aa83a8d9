#pragma once

#include <functional>

#include "job_test.hpp"

namespace tine::test {

/// The ids of each key's rows, in order.
using IdsByKey = std::map<std::string, std::vector<std::int64_t>>;

class OutputKillTest : public JobTest {
 protected:
  /// Feeds rows from Kafka to the sink at `address` through 30 kills, then expects each of them
  /// there once, in order for its key. `count` and `read` say what the sink's readers see.
  void expect_exactly_once(const std::string& address, const std::function<std::int64_t()>& count,
                           const std::function<IdsByKey()>& read);
};

}  // namespace tine::test
