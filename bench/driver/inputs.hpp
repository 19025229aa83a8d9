#pragma once

#include <fmt/compile.h>

#include <algorithm>
#include <boost/random/discrete_distribution.hpp>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <unordered_set>
#include <vector>

// Seeded inputs: each generator gives the same records in every run.
namespace tine::bench {

/// Ranks from 0, whose odds fall as a power of the rank.
inline auto zipf(std::size_t ranks, double exponent) {
  std::vector<double> weights(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) weights[rank] = std::pow(rank + 1, -exponent);
  return boost::random::discrete_distribution<std::size_t>(weights);
}

inline std::string random_word(std::mt19937_64& random, std::size_t letters) {
  std::string word(letters, ' ');
  for (char& letter : word) letter = static_cast<char>('a' + random() % 26);
  return word;
}

/// Eight words each, Zipf-distributed over 100,000.
class Sentences {
 public:
  static constexpr int kWords = 8;

  Sentences() {
    for (std::unordered_set<std::string> known; known.size() < kVocabulary;) {
      std::string word = random_word(random_, 2 + random_() % 9);
      if (known.insert(word).second) vocabulary_.push_back(std::move(word));
    }
  }

  const std::string& next_word() { return vocabulary_[ranks_(random_)]; }

  const std::string& next() {
    sentence_ = next_word();
    for (int word = 1; word < kWords; ++word) (sentence_ += ' ') += next_word();
    return sentence_;
  }

 private:
  static constexpr std::size_t kVocabulary = 100'000;

  std::mt19937_64 random_{1};
  boost::random::discrete_distribution<std::size_t> ranks_ = zipf(kVocabulary, 1);
  std::vector<std::string> vocabulary_;
  std::string sentence_;
};

struct Bid {
  std::int64_t auction;
  std::int64_t bidder;
  std::int64_t price;
  std::int64_t at;

  std::string json() const {
    return fmt::format(FMT_COMPILE(R"({{"auction":{},"bidder":"user-{}","price":{},"at":{},)"
                                   R"("channel":"web","url":"https://example.com/item/{}"}})"),
                       auction, bidder, price, at, auction);
  }
};

/// 10,000 a second of event time, from a fifth as many bidders as there are records. Half go to a
/// few hot auctions, and half to the 10,000 that are open.
class Bids {
 public:
  /// Bids are out of order by less than this.
  static constexpr std::int64_t kDisorderMs = 1000;

  explicit Bids(std::int64_t records) : bidders_(records / 5) {}

  Bid next() {
    const std::int64_t index = made_++;
    const std::int64_t auction =
        below(2) == 0 ? index / 10'000 * 1000 + static_cast<std::int64_t>(hot_ranks_(random_))
                      : index / 10 + below(10'000);
    return {auction, below(bidders_), below(10'000), kStartMs + index / 10 - below(kDisorderMs)};
  }

 private:
  static constexpr std::int64_t kStartMs = 1'767'225'600'000;

  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(random_() >> 1) % limit;
  }

  std::mt19937_64 random_{2};
  boost::random::discrete_distribution<std::size_t> hot_ranks_ = zipf(1000, 1.3);
  std::int64_t bidders_;
  std::int64_t made_ = 0;
};

/// By 200,000 people, at a steady pace. The last are by strangers and a second apart, so that every
/// earlier timer falls due.
class Visits {
 public:
  struct Visit {
    std::int64_t person;
    std::int64_t at;
  };

  Visits(std::int64_t records, std::int64_t gap_ms) : left_(records), gap_ms_(gap_ms) {}

  Visit next() {
    if (--left_ < kStrangers) return {kPeople + left_, at_ += 1000};
    return {static_cast<std::int64_t>(random_() % kPeople), at_ += gap_ms_};
  }

 private:
  static constexpr std::int64_t kPeople = 200'000;
  static constexpr std::int64_t kStrangers = 400;

  std::mt19937_64 random_{4};
  std::int64_t left_;
  std::int64_t gap_ms_;
  std::int64_t at_ = 1'767'225'600'000;
};

}  // namespace tine::bench
