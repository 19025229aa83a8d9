// Each query beside a model that has all of the events at once.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>
#include <tine/test_driver.hpp>

#include "events.hpp"
#include "queries.hpp"

namespace nexmark {
namespace {

using Events = std::vector<Event>;
using Rows = std::multiset<std::string>;

constexpr std::int64_t kWindow = 10'000;

std::int64_t time_of(const Event& event) { return event.at.time_since_epoch().count(); }
std::int64_t window_of(const Event& event) { return time_of(event) / kWindow * kWindow; }

Events those_with(const Events& events, auto Event::*member) {
  Events found;
  for (const Event& event : events) {
    if (event.*member) found.push_back(event);
  }
  return found;
}

Rows in_euros(const Events& events) {
  Rows rows;
  for (const Event& event : those_with(events, &Event::bid)) {
    const auto [auction, bidder, price] = *event.bid;
    rows.insert(fmt::format("[{},{},{},{}]", auction, bidder, price * 908 / 1000, time_of(event)));
  }
  return rows;
}

Rows local_items(const Events& events) {
  Rows rows;
  const Events auctions = those_with(events, &Event::auction);
  for (const Event& joined : those_with(events, &Event::person)) {
    const auto& [id, name, city, state] = *joined.person;
    if (state != "OR" && state != "ID" && state != "CA") continue;
    for (const Event& opened : auctions) {
      if (opened.auction->seller != id || opened.auction->category != 10) continue;
      rows.insert(fmt::format(R"(["{}","{}","{}",{}])", name, city, state, opened.auction->id));
    }
  }
  return rows;
}

Rows hot_items(const Events& events) {
  std::map<std::int64_t, std::map<std::int64_t, int>> windows;
  for (const Event& event : those_with(events, &Event::bid)) {
    const std::int64_t time = time_of(event);
    for (std::int64_t end = time / 2000 * 2000 + 2000; end - kWindow <= time; end += 2000) {
      ++windows[end][event.bid->auction];
    }
  }
  Rows rows;
  for (const auto& [end, counts] : windows) {
    int most = 0;
    for (const auto& [auction, bids] : counts) most = std::max(most, bids);
    for (const auto& [auction, bids] : counts) {
      if (bids == most) rows.insert(fmt::format("[{},{},{}]", end, auction, bids));
    }
  }
  return rows;
}

Rows highest_bids(const Events& events) {
  const Events bids = those_with(events, &Event::bid);
  std::map<std::int64_t, std::int64_t> highest;
  for (const Event& event : bids) {
    highest[window_of(event)] = std::max(highest[window_of(event)], event.bid->price);
  }
  Rows rows;
  for (const Event& event : bids) {
    const auto [auction, bidder, price] = *event.bid;
    if (price != highest[window_of(event)]) continue;
    rows.insert(fmt::format("[{},{},{},{}]", window_of(event) + kWindow, auction, bidder, price));
  }
  return rows;
}

Rows new_sellers(const Events& events) {
  std::set<std::pair<std::int64_t, std::int64_t>> sellers;
  for (const Event& event : those_with(events, &Event::auction)) {
    sellers.emplace(window_of(event), event.auction->seller);
  }
  Rows rows;
  for (const Event& event : those_with(events, &Event::person)) {
    const Person& person = *event.person;
    if (!sellers.contains({window_of(event), person.id})) continue;
    rows.insert(fmt::format(R"([{},{},"{}"])", window_of(event), person.id, person.name));
  }
  return rows;
}

Rows sessions(const Events& events) {
  std::map<std::int64_t, std::multiset<std::int64_t>> bidders;
  for (const Event& event : those_with(events, &Event::bid)) {
    bidders[event.bid->bidder].insert(time_of(event));
  }
  Rows rows;
  for (const auto& [bidder, times] : bidders) {
    for (auto next = times.begin(); next != times.end();) {
      const std::int64_t start = *next;
      std::int64_t end = start + kWindow;
      int bids = 0;
      for (; next != times.end() && *next < end; ++next, ++bids) end = *next + kWindow;
      rows.insert(fmt::format("[{},{},{},{}]", bidder, bids, start, end));
    }
  }
  return rows;
}

class Nexmark : public testing::TestWithParam<int> {};

TEST_P(Nexmark, AgreesWithItsModel) {
  const std::map<int, Rows (*)(const Events&)> models{{1, in_euros},    {3, local_items},
                                                      {5, hot_items},   {7, highest_bids},
                                                      {8, new_sellers}, {11, sessions}};
  tine::TestDriver job(build, {.threads = 2,
                               .params = {{"query", std::to_string(GetParam())}},
                               .partitions = {{"events", 4}}});
  Generator generator(1, 100);
  Events events;
  for (int index = 0; index < 20'000; ++index) {
    job.push("events", events.emplace_back(generator.next()), index % 4);
    if (index % 331 == 0) job.commit();
  }
  job.close_windows();

  const Rows expected = models.at(GetParam())(events);
  ASSERT_GE(expected.size(), 10);
  const std::vector<std::string> rows = job.sink("results");
  EXPECT_EQ(Rows(rows.begin(), rows.end()), expected);
  EXPECT_EQ(job.counter("late"), 0);
}

INSTANTIATE_TEST_SUITE_P(Query, Nexmark, testing::ValuesIn(kQueries),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace nexmark
