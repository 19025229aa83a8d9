#include "workloads.hpp"

#include <unistd.h>

#include <fstream>
#include <map>
#include <unordered_map>

#include "bare_consumer.hpp"
#include "events.hpp"
#include "inputs.hpp"
#include "tine/formats/json.hpp"

namespace tine::bench {
namespace {

struct StateRow {
  std::string key;
  std::uint64_t value;
};
BOOST_DESCRIBE_STRUCT(StateRow, (), (key, value))

/// A view's key and value have one column each.
struct ViewRow {
  std::map<std::string, std::string> key;
  std::map<std::string, std::uint64_t> value;
};
BOOST_DESCRIBE_STRUCT(ViewRow, (), (key, value))

constexpr std::int64_t kVisitGapMs = 10;
constexpr std::int64_t kPaymentGapMs = 1;

Digest hash(std::string_view text) { return std::hash<std::string_view>()(text); }

void send_sentences(std::int64_t records, test::KafkaProducer& producer) {
  Sentences sentences;
  for (std::int64_t index = 0; index < records; ++index) {
    producer.send({.value = sentences.next(), .partition = static_cast<int>(index % kPartitions)});
  }
}

void send_bids(std::int64_t records, test::KafkaProducer& producer) {
  for (Bids bids(records); records > 0; --records) {
    const Bid bid = bids.next();
    producer.send({.key = std::to_string(bid.auction), .value = bid.json()});
  }
}

void send_nexmark_events(std::int64_t records, test::KafkaProducer& producer) {
  nexmark::Generator events(1, 10'000);
  std::string text;
  for (std::int64_t index = 0; index < records; ++index) {
    text.clear();
    json().encode(events.next(), text);
    producer.send({.value = text, .partition = static_cast<int>(index % kPartitions)});
  }
}

void send_long_words(std::int64_t records, test::KafkaProducer& producer) {
  std::mt19937_64 random(3);
  for (std::int64_t index = 0; index < records; ++index) {
    producer.send({.value = random_word(random, kLongWordBytes),
                   .partition = static_cast<int>(index % kPartitions)});
  }
}

void send_visits(std::int64_t records, test::KafkaProducer& producer) {
  Visits visits(records, kVisitGapMs);
  for (std::int64_t index = 0; index < records; ++index) {
    const auto [user, at] = visits.next();
    producer.send({.value = fmt::format(R"({{"user":"u{}","order":{},"campaign":"c{}","at":{}}})",
                                        user, index, index, at),
                   .partition = static_cast<int>(index % kPartitions)});
  }
}

void send_payments(std::int64_t records, test::KafkaProducer& producer) {
  Visits payments(records, kPaymentGapMs);
  for (std::int64_t index = 0; index < records; ++index) {
    const auto [card, at] = payments.next();
    producer.send({.value = fmt::format(R"({{"card":"card-{}","at":{}}})", card, at),
                   .partition = static_cast<int>(index % kPartitions)});
  }
}

Digest word_counts(std::int64_t records) {
  Digest digest = 0;
  Sentences sentences;
  for (auto left = records * Sentences::kWords; left > 0; --left) {
    digest += hash(sentences.next_word());
  }
  return digest;
}

Digest spend_by_bidder(std::int64_t records) {
  Digest digest = 0;
  for (Bids bids(records); records > 0; --records) {
    const Bid bid = bids.next();
    digest += hash("user-" + std::to_string(bid.bidder)) * static_cast<Digest>(bid.price);
  }
  return digest;
}

Digest hot_items(std::int64_t records) {
  constexpr std::int64_t kSize = 10'000;
  constexpr std::int64_t kSlide = 2000;
  Digest digest = 0;
  std::map<std::int64_t, std::unordered_map<std::int64_t, int>> windows;
  const auto close_through = [&](std::int64_t time) {
    for (; !windows.empty() && windows.begin()->first <= time; windows.erase(windows.begin())) {
      const auto& [end, counts] = *windows.begin();
      for (const auto& [auction, count] : counts) {
        if (count < 50) continue;
        digest += hash(fmt::format(R"({{"end":{},"auction":{},"count":{}}})", end, auction, count));
      }
    }
  };
  for (Bids bids(records); records > 0; --records) {
    const Bid bid = bids.next();
    for (auto end = bid.at / kSlide * kSlide + kSlide; end - kSize <= bid.at; end += kSlide) {
      ++windows[end][bid.auction];
    }
    close_through(bid.at - Bids::kDisorderMs);
  }
  close_through(INT64_MAX);
  return digest;
}

Digest large_bids(std::int64_t records) {
  Digest digest = 0;
  for (Bids bids(records); records > 0; --records) {
    const Bid bid = bids.next();
    if (bid.price < 5000) continue;
    digest += hash(fmt::format(R"({{"auction":{},"bidder":"user-{}","price":{}}})", bid.auction,
                               bid.bidder, bid.price));
  }
  return digest;
}

/// Each visit is a purchase and a click.
Digest credits(std::int64_t records) {
  constexpr std::int64_t kReach = 1'800'000;
  Digest digest = 0;
  std::unordered_map<std::int64_t, std::map<std::int64_t, std::int64_t>> clicks;
  Visits visits(records, kVisitGapMs);
  for (std::int64_t order = 0; order < records; ++order) {
    const auto [user, at] = visits.next();
    auto& own = clicks[user];
    own.erase(own.begin(), own.lower_bound(at - kReach));
    own[at] = order;
    for (const auto& [time, campaign] : own)
      digest += hash(fmt::format(R"({{"order":{},"campaign":"c{}"}})", order, campaign));
  }
  return digest;
}

Digest alerts(std::int64_t records) {
  constexpr std::int64_t kMinute = 60'000;
  std::unordered_map<std::int64_t, std::vector<std::int64_t>> times;
  for (Visits payments(records, kPaymentGapMs); records > 0; --records) {
    const auto [card, at] = payments.next();
    times[card].push_back(at);
  }
  Digest digest = 0;
  for (const auto& [card, own] : times) {
    const auto alert = [&digest, card = card](const char* status, std::int64_t at) {
      digest +=
          hash(fmt::format(R"({{"card":"card-{}","status":"{}","at":{}}})", card, status, at));
    };
    bool is_flagged = false;
    for (std::size_t at = 0; at < own.size(); ++at) {
      if (at >= 3 && own[at - 3] > own[at] - kMinute && !std::exchange(is_flagged, true))
        alert("too fast", own[at]);
      const std::int64_t quiet = own[at] + 5 * kMinute;
      if ((at + 1 == own.size() || own[at + 1] >= quiet) && std::exchange(is_flagged, false))
        alert("quiet", quiet);
    }
  }
  return digest;
}

}  // namespace

const Input kSentences{"sentences", send_sentences};
const Input kBids{"bids", send_bids};
const Input kNexmarkEvents{"events", send_nexmark_events};
const Input kLongWords{"sentences", send_long_words};
const Input kVisits{"purchases", send_visits};
const Input kPayments{"payments", send_payments};

const Workload kWords{"words", "word-count", kSentences, "counts", nullptr, word_counts};
const Workload kSpend{"spend", "spend", kBids, "spend", nullptr, spend_by_bidder};
const Workload kHotItems{"hot-items", "hot-items", kBids, nullptr, "hot", hot_items};
const Workload kRelay{"relay", "relay", kBids, nullptr, "large", large_bids};
const Workload kAdAttribution{"joins",   "ad-attribution", kVisits, nullptr,
                              "credits", credits,          "clicks"};
const Workload kFraudVelocity{"timers", "fraud-velocity", kPayments, nullptr, "alerts", alerts};

void Input::fill(const test::KafkaTopic& topic, std::int64_t records) const {
  test::KafkaProducer producer(topic, {{"queue.buffering.max.messages", "200000"}});
  send(records, producer);
  producer.flush();
  sync();
}

Job::Job(const Workload& workload, const test::KafkaTopic& input)
    : workload_(workload), input_(input.address()) {
  if (workload.sink != nullptr) output_.emplace(kPartitions);
}

Words Job::command(const Words& flags) const {
  Words words{workload_.program, "run"};
  if (workload_.is_sql) words = {"tine", "run", fmt::format(TINE_SQL_DIR "/{}.sql", words[0])};
  words.push_back("--data=" + data_.path().string());
  words.push_back(fmt::format("--source={}={}", workload_.input.source, input_));
  if (workload_.also_as != nullptr)
    words.push_back(fmt::format("--source={}={}", workload_.also_as, input_));
  if (output_) words.push_back(fmt::format("--sink={}={}", workload_.sink, output_->address()));
  words.insert(words.end(), flags.begin(), flags.end());
  return words;
}

Digest Job::result() const {
  Digest digest = 0;
  if (output_) {
    BareConsumer(output_->broker(), output_->name()).read_to_end([&](const auto& message) {
      digest += hash(value_of(message));
    });
    return digest;
  }
  Child dump({"tine", "dump", "--share", "--data", data_.path(), workload_.state});
  dump.wait();
  auto of_state = json<StateRow>();
  auto of_view = json<ViewRow>();
  std::ifstream rows(dump.stdout_path());
  for (std::string line; std::getline(rows, line);) {
    if (workload_.is_sql) {
      const ViewRow row = of_view.decode({.value = line});
      digest += hash(row.key.begin()->second) * row.value.begin()->second;
    } else {
      const StateRow row = of_state.decode({.value = line});
      digest += hash(row.key) * row.value;
    }
  }
  return digest;
}

double Job::disk_mib() const {
  double bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(data_.path())) {
    if (entry.is_regular_file()) bytes += static_cast<double>(entry.file_size());
  }
  return bytes / (1 << 20);
}

}  // namespace tine::bench
