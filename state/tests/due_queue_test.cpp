#include "tine/detail/due_queue.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace tine::detail {
namespace {

TEST(DueQueue, GivesTheSoonestOfManyRowsThatComeAndGo) {
  std::mt19937 random(1);
  std::vector<Row> rows(20'000);
  DueQueue queue(false);
  std::multiset<Time> model;
  const auto set = [&](Row& row, Time due) {
    if (row.due() != kNotDue) model.erase(model.find(row.due()));
    if (due != kNotDue) model.insert(due);
    queue.set(row, due);
  };
  // While one far row is the only one, all that comes after it is soon.
  set(rows[0], Time(Duration(1'000'000)));
  ASSERT_EQ(queue.first(kNotDue), rows.data());
  for (std::int64_t step = 0; step < 200'000; ++step) {
    const Time now{Duration(step / 10)};
    set(rows[random() % rows.size()],
        random() % 5 == 0 ? kNotDue : now + Duration(random() % 3000));
    if (step % 7 != 0) continue;
    while (Row* const first = queue.first(now)) {
      ASSERT_EQ(first->due(), *model.begin());
      ASSERT_LE(first->due(), now);
      set(*first, kNotDue);
    }
    ASSERT_TRUE(model.empty() || *model.begin() > now);
  }
}

}  // namespace
}  // namespace tine::detail
