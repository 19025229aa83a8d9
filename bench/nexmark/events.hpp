#pragma once

#include <algorithm>
#include <array>
#include <boost/describe/class.hpp>
#include <cstdint>
#include <optional>
#include <random>
#include <string>

#include "tine/time.hpp"

// The online auction of the Nexmark benchmark, as one stream of events.
namespace nexmark {

struct Person {
  std::int64_t id;
  std::string name;
  std::string city;
  std::string state;
};
BOOST_DESCRIBE_STRUCT(Person, (), (id, name, city, state))

struct Auction {
  std::int64_t id;
  std::int64_t seller;
  std::int64_t category;
  std::int64_t reserve;
};
BOOST_DESCRIBE_STRUCT(Auction, (), (id, seller, category, reserve))

struct Bid {
  std::int64_t auction;
  std::int64_t bidder;
  std::int64_t price;
};
BOOST_DESCRIBE_STRUCT(Bid, (), (auction, bidder, price))

/// It has one of the three.
struct Event {
  tine::Time at;
  std::optional<Person> person;
  std::optional<Auction> auction;
  std::optional<Bid> bid;
};
BOOST_DESCRIBE_STRUCT(Event, (), (at, person, auction, bid))

/// Events are out of order by less than this.
inline constexpr tine::Duration kDisorder{1000};

/// Of every 50 events, one is a person, three are auctions and the rest are bids. They refer to
/// recent people and auctions, often to a hot one, and now and then to one that is yet to come.
class Generator {
 public:
  Generator(std::uint64_t seed, std::int64_t events_per_second)
      : random_(seed), events_per_second_(events_per_second) {}

  Event next() {
    const tine::Duration elapsed(events_ * 1000 / events_per_second_ - below(kDisorder.count()));
    Event event{.at = kStart + elapsed};
    const std::int64_t turn = events_++ % 50;
    if (turn == 0) {
      const auto [city, state] = kPlaces.at(static_cast<std::size_t>(below(kPlaces.size())));
      event.person = {people_++, "person-" + std::to_string(below(1'000'000)), city, state};
    } else if (turn <= 3) {
      event.auction = {auctions_++, person(), 10 + below(5), below(kTopPrice)};
    } else {
      event.bid = {pick(auctions_, 100, 2), person(), below(kTopPrice)};
    }
    return event;
  }

 private:
  static constexpr tine::Time kStart = std::chrono::sys_days(std::chrono::year(2026) / 1 / 1);
  static constexpr std::int64_t kTopPrice = 10'000;
  static constexpr std::array<std::pair<const char*, const char*>, 6> kPlaces{{{"Phoenix", "AZ"},
                                                                               {"Fresno", "CA"},
                                                                               {"Boise", "ID"},
                                                                               {"Bend", "OR"},
                                                                               {"Seattle", "WA"},
                                                                               {"Casper", "WY"}}};

  std::int64_t below(std::uint64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  std::int64_t person() { return pick(people_, 1000, 4); }

  /// One time in `odds`, any of the latest `active` ids or the next ten. Else the hot one.
  std::int64_t pick(std::int64_t made, std::int64_t active, std::uint64_t odds) {
    if (below(odds) != 0) return (made - 1) / 100 * 100;
    const std::int64_t first = std::max<std::int64_t>(made - active, 0);
    return first + below(static_cast<std::uint64_t>(made - first + 10));
  }

  std::mt19937_64 random_;
  std::int64_t events_per_second_;
  std::int64_t events_ = 0;
  std::int64_t people_ = 0;
  std::int64_t auctions_ = 0;
};

}  // namespace nexmark
