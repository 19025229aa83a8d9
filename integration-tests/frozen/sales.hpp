// A program that follows the first release's user docs, and the headers that they point to. If it
// no longer compiles or passes, a change has broken the API.
#pragma once

#include <gmock/gmock.h>

#include <tine/test_driver.hpp>
#include <tine/tine.hpp>

namespace frozen {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::UnorderedElementsAre;

using Int = std::int64_t;
using Text = std::string;
using Ints = std::vector<Int>;

constexpr tine::Time second(Int number) { return tine::Time(tine::Duration(1000 * number)); }

struct Sale {
  Text shop;
  Int amount = 0;
  tine::Time at;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (shop, amount, at))

inline tine::Stream<Sale> sales(tine::Topology& topology) {
  return topology.source("sales", tine::json<Sale>())
      .event_time(&Sale::at,
                  {.lag = 0s, .idle = std::nullopt, .max_drift = 1min, .max_ahead = 24h});
}

inline tine::Stream<Int> numbers(tine::Topology& topology) {
  return topology.source("numbers", tine::json<Int>());
}

inline void push_sales(tine::TestDriver& job) {
  job.push("sales", Sale{"a", 1, second(1)});
  job.push("sales", Sale{"a", 4, second(2)});
  job.push("sales", Sale{"b", 2, second(3)});
  job.push("sales", Sale{"a", 4, second(12)});
  job.commit();
}

inline void push_numbers(tine::TestDriver& job, const Ints& all) {
  for (const Int number : all) job.push("numbers", number);
  job.commit();
}

}  // namespace frozen
