#include "queries.hpp"

#include <tine/trident.hpp>

#include "events.hpp"

namespace nexmark {
namespace {

using namespace std::chrono_literals;
using Events = tine::Stream<Event>;

/// Every value that ties for the highest score.
template <class T, auto kScore>
struct Highest {
  using State = std::vector<T>;

  void add(State& best, const T& value) const {
    if (!best.empty() && value.*kScore < best.front().*kScore) return;
    if (!best.empty() && value.*kScore > best.front().*kScore) best.clear();
    best.push_back(value);
  }
  void merge(State& best, const State& other) const {
    for (const T& value : other) add(best, value);
  }
};

/// Query 1: each bid in euros, as [auction, bidder, price, at].
void convert_currency(const Events& events) {
  events.filter(&Event::bid)
      .map([](const Event& event) {
        const Bid& bid = *event.bid;
        return std::tuple(bid.auction, bid.bidder, bid.price * 908 / 1000, event.at);
      })
      .sink("results", tine::json());
}

/// Query 3: who sells in category 10 from three states, as [name, city, state, auction].
void suggest_local_items(const Events& events) {
  const auto sellers =
      events.flat_map(&Event::person)
          .filter([](const Person& person) {
            return person.state == "OR" || person.state == "ID" || person.state == "CA";
          })
          .group_by(&Person::id)
          .to_table("sellers");
  events.flat_map(&Event::auction)
      .filter([](const Auction& auction) { return auction.category == 10; })
      .group_by(&Auction::id)
      .to_table("auctions")
      .join_on("offers", sellers, &Auction::seller,
               [](const Auction& auction, const Person& seller) {
                 return std::tuple(seller.name, seller.city, seller.state, auction.id);
               })
      .new_values()
      .map([](const auto& offer) { return offer.value; })
      .sink("results", tine::json());
}

/// Query 5: every 2 s, the auctions with the most bids in 10 s, as [end, auction, bids].
void find_hot_items(const Events& events) {
  using Tally = tine::Windowed<std::int64_t, std::int64_t>;
  events.flat_map(&Event::bid)
      .group_by(&Bid::auction)
      .window(tine::sliding(10s, 2s))
      .aggregate("bids", tine::count())
      .window(tine::tumbling(2s))
      .aggregate("hottest", Highest<Tally, &Tally::value>())
      .flat_map([](const auto& window) { return window.value; })
      .project(&Tally::end, &Tally::key, &Tally::value)
      .sink("results", tine::json());
}

/// Query 7: the highest bids of each 10 s, as [end, auction, bidder, price].
void find_highest_bids(const Events& events) {
  events.flat_map(&Event::bid)
      .window(tine::tumbling(10s))
      .aggregate("highest", Highest<Bid, &Bid::price>())
      .each([](const auto& window) { return window.value; })
      .map([](const auto& found) {
        const auto& [window, bid] = found;
        return std::tuple(window.end, bid.auction, bid.bidder, bid.price);
      })
      .sink("results", tine::json());
}

/// Query 8: who joined and opened an auction in the same 10 s, as [start, person, name].
void monitor_new_users(const Events& events) {
  const auto name = [](const Event& event) { return event.person ? event.person->name : ""; };
  const auto opened = [](const Event& event) { return event.auction ? 1 : 0; };
  events.filter([](const Event& event) { return !event.bid; })
      .group_by([](const Event& event) {
        return event.person ? event.person->id : event.auction->seller;
      })
      .window(tine::tumbling(10s))
      .aggregate("activity", tine::together(tine::max(name), tine::sum(opened)))
      .filter([](const auto& window) {
        const auto& [joined_as, auctions] = window.value;
        return joined_as != "" && auctions > 0;
      })
      .map([](const auto& window) {
        return std::tuple(window.start, window.key, std::get<0>(window.value));
      })
      .sink("results", tine::json());
}

/// Query 11: each bidder's sessions, which end after 10 s, as [bidder, bids, start, end].
void count_session_bids(const Events& events) {
  using Session = tine::Windowed<std::int64_t, std::int64_t>;
  events.flat_map(&Event::bid)
      .group_by(&Bid::bidder)
      .window(tine::session(10s))
      .aggregate("sessions", tine::count())
      .project(&Session::key, &Session::value, &Session::start, &Session::end)
      .sink("results", tine::json());
}

}  // namespace

void build(tine::Topology& topology) {
  const Events events =
      topology.source("events", tine::json<Event>()).event_time(&Event::at, {.lag = kDisorder});
  switch (topology.param<int>("query")) {
    case 1:
      return convert_currency(events);
    case 3:
      return suggest_local_items(events);
    case 5:
      return find_hot_items(events);
    case 7:
      return find_highest_bids(events);
    case 8:
      return monitor_new_users(events);
    case 11:
      return count_session_bids(events);
    default:
      throw tine::Error("the parameter query must be 1, 3, 5, 7, 8 or 11");
  }
}

}  // namespace nexmark
