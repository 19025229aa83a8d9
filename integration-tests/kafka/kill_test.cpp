#include <fmt/core.h>

#include "feeder.hpp"
#include "killer.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;

constexpr int kPartitions = 4;

/// Seeded sentences in a topic, and the counts that any offsets imply.
class Sentences {
 public:
  const KafkaTopic& topic() const { return topic_; }
  std::int64_t size() const { return size_; }

  void extend_to(std::int64_t size) {
    for (; size_ < size; ++size_) {
      const int partition = static_cast<int>(size_ % kPartitions);
      std::string text;
      for (int i = 0; i < kLength; ++i) {
        // Low numbers are common, and high ones rare.
        const auto word = static_cast<std::uint16_t>(random_() % (1 + random_() % kVocabulary));
        words_[partition].push_back(word);
        text += names_[word];
        text += ' ';
      }
      producer_.send({.value = text, .partition = partition});
    }
    producer_.flush();
  }

  Totals counts_before(const std::map<int, std::int64_t>& offsets) {
    for (const auto& [partition, offset] : offsets) {
      std::int64_t& next = counted_[partition];
      EXPECT_LE(next, offset * kLength) << "a committed offset went back";
      for (; next < offset * kLength; ++next) ++counts_[words_[partition].at(next)];
    }
    Totals totals;
    for (int word = 0; word < kVocabulary; ++word) {
      if (counts_[word] != 0) totals[names_[word]] = counts_[word];
    }
    return totals;
  }

 private:
  static constexpr int kLength = 4;
  static constexpr int kVocabulary = 20'000;

  static std::vector<std::string> vocabulary() {
    std::vector<std::string> names;
    for (int word = 0; word < kVocabulary; ++word) names.push_back(fmt::format("w{}", word));
    return names;
  }

  KafkaTopic topic_{kPartitions};
  KafkaProducer producer_{topic_};
  std::minstd_rand random_{11};
  std::vector<std::string> names_ = vocabulary();
  std::int64_t size_ = 0;
  std::array<std::vector<std::uint16_t>, kPartitions> words_;
  std::array<std::int64_t, kPartitions> counted_{};
  std::vector<std::int64_t> counts_ = std::vector<std::int64_t>(kVocabulary);
};

using Kills = JobTest;

TEST_F(Kills, ThirtyLeaveWordCountsExact) {
  Sentences sentences;
  sentences.extend_to(2'000'000);
  // A small budget makes for many batches and checkpoints.
  const Words command = word_count(sentences.topic().address()) + Words{"--memory", "64M"};
  Killer killer(command, data);
  int while_starting = 0;
  int mid_work = 0;
  std::int64_t consumed = 0;
  for (int kill = 0; kill < 30; ++kill) {
    SCOPED_TRACE(kill);
    if (kill % 3 == 0) {
      while_starting += killer.kill_starting() ? 1 : 0;
      continue;
    }
    sentences.extend_to(consumed + 600'000);
    killer.kill_working(100ms);
    const Description left = describe();
    mid_work += consumed < left.consumed && left.consumed < sentences.size() ? 1 : 0;
    consumed = left.consumed;
    ASSERT_TRUE(dump("counts") == sentences.counts_before(left.offsets));
  }
  EXPECT_GE(while_starting, 5);
  EXPECT_GE(mid_work, 15);

  catch_up(command);
  Description end = describe();
  EXPECT_EQ(end.consumed, sentences.size());
  EXPECT_EQ(end.counters["records"], sentences.size());
  EXPECT_TRUE(dump("counts") == sentences.counts_before(end.offsets));
  fmt::print("{} records; {} kills in start-up, {} in mid-work\n", sentences.size(), while_starting,
             mid_work);
}

constexpr int kAccounts = 40;

struct Transfer {
  explicit Transfer(std::int64_t n)
      : from(fmt::format("account-{}", n * 7 % kAccounts)),
        to(fmt::format("account-{}", (n * n + n / 3) % kAccounts)),
        amount(1 + n % 1009) {}

  std::string from;
  std::string to;
  std::int64_t amount;
};

/// Reads all the balances at once, over and over, through every restart.
class Auditor {
 public:
  explicit Auditor(const std::string& address)
      : thread_([this, address](const std::stop_token& stop) { audit(address, stop); }) {}

  /// How many commits it has seen, with money having moved.
  int commits() const { return commits_; }

 private:
  void audit(const std::string& address, const std::stop_token& stop) {
    std::vector<std::string> accounts;
    for (int n = 0; n < kAccounts; ++n) accounts.push_back(fmt::format("account-{}", n));
    detail::QueryReply last;
    while (!stop.stop_requested() && !testing::Test::HasFailure()) {
      try {
        // A new client has seen nothing, so only the job keeps its txids from going back.
        detail::QueryClient client(detail::parse_endpoint(address));
        const detail::QueryReply reply = client.get("balances", accounts, {});
        check(last, reply);
        last = reply;
      } catch (const detail::Unreachable&) {
        std::this_thread::sleep_for(1ms);
      } catch (const Error& error) {
        ADD_FAILURE() << error.what();
      }
    }
  }

  void check(const detail::QueryReply& last, const detail::QueryReply& reply) {
    std::int64_t sum = 0;
    for (const std::string& balance : reply.rows)
      sum += balance == "null" ? 0 : std::stoll(balance);
    EXPECT_EQ(sum, 0) << "at txid " << reply.txid;
    EXPECT_GE(reply.txid, last.txid);
    if (reply.rows == last.rows || last.rows.empty()) return;
    EXPECT_NE(reply.txid, last.txid) << "one txid had two sets of balances";
    ++commits_;
  }

  std::atomic<int> commits_ = 0;
  std::jthread thread_;
};

TEST_F(Kills, NeverShowAQueryHalfATransferOrAnOlderTxid) {
  const KafkaTopic topic(kPartitions);
  Feeder feeder(topic, kPartitions, 20, [](std::int64_t n) {
    const Transfer transfer(n);
    return fmt::format(R"({{"from":"{}","to":"{}","amount":{}}})", transfer.from, transfer.to,
                       transfer.amount);
  });
  const Words command = test_job("bank", topic.address()) + Words{"--threads", "3"};
  auto job = std::make_unique<LiveJob>(command);
  const std::string address = job->address();
  {
    const Auditor first(address);
    const Auditor second(address);
    for (int kill = 0; kill < 8; ++kill) {
      const int first_goal = first.commits() + 10;
      const int second_goal = second.commits() + 10;
      ASSERT_TRUE(eventually([&] {
        return HasFailure() || (first.commits() >= first_goal && second.commits() >= second_goal);
      })) << job->err();
      ASSERT_EQ(job->end(SIGKILL).code, 128 + SIGKILL);
      job = std::make_unique<LiveJob>(command, address);
    }
  }
  EXPECT_EQ(job->end(SIGTERM).code, 0);

  Totals expected;
  for (std::int64_t n = feeder.finish(); n-- > 0;) {
    const Transfer transfer(n);
    expected[transfer.from] -= transfer.amount;
    expected[transfer.to] += transfer.amount;
  }
  catch_up(command);
  EXPECT_EQ(dump("balances"), expected);
}

}  // namespace
}  // namespace tine::test
