#include <fmt/core.h>
#include <gmock/gmock.h>
#include <malloc.h>

#include <algorithm>

#include "reading.hpp"

namespace tine::test {
namespace {

constexpr std::size_t kBudget = std::size_t{32} << 20;

std::size_t heap_bytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

std::string value_at(int partition, std::int64_t offset) {
  return fmt::format("{:>100}/{}", std::hash<std::string>()(std::to_string(offset)), partition);
}

void fill(const KafkaTopic& topic, int partitions, int each) {
  KafkaProducer producer(topic);
  for (int partition = 0; partition < partitions; ++partition) {
    for (int i = 0; i < each; ++i) {
      producer.send({.value = value_at(partition, i), .partition = partition});
    }
  }
  producer.flush();
}

/// Checks each record against `value_at`, and notes the most memory that was in use.
struct Audit {
  Audit(Reading& reading, int partitions) : next(static_cast<std::size_t>(partitions)) {
    reading.visit = [this, &reading](const Partition& partition, const RawRecord& record) {
      auto& offset = next[static_cast<std::size_t>(partition.number)];
      if (record.offset != offset || record.value != value_at(partition.number, offset)) ++wrong;
      ++offset;
      if (reading.count % 5000 == 0) note_memory();
    };
  }
  void note_memory() { peak = std::max(peak, heap_bytes()); }

  std::vector<std::int64_t> next;
  int wrong = 0;
  std::size_t peak = 0;
};

TEST(KafkaNews, SilentPartitionsAreLeftOutUntilTheyHaveRecords) {
  const KafkaTopic topic(40);
  Reading reading(topic.address());
  const auto with_news = [&] { return reading.source->with_news(0).value(); };
  reading.wanted = [&](const Partition& one) { return std::ranges::count(with_news(), one) > 0; };
  Values sent;
  for (const int number : {7, 31, 7}) {
    ASSERT_TRUE(reading.until([&] { return with_news().empty(); }));
    topic.append({sent.emplace_back(std::to_string(sent.size()))}, number);
    ASSERT_TRUE(reading.until_count(sent.size()));
  }
  EXPECT_EQ(reading.values(), sent);
}

struct Shape {
  int partitions;
  int each;
  friend void PrintTo(const Shape& shape, std::ostream* out) { *out << shape.partitions; }
};

class KafkaPrefetch : public testing::TestWithParam<Shape> {
 protected:
  const int partitions = GetParam().partitions;
  const int each = GetParam().each;
  const std::size_t total = static_cast<std::size_t>(partitions) * static_cast<std::size_t>(each);
  KafkaTopic topic{partitions};
};

TEST_P(KafkaPrefetch, StaysInBudgetAndServesThePartitionsThatTheEngineWants) {
  fill(topic, partitions, each);
  const std::size_t before = heap_bytes();
  Reading reading(topic.address(), {.prefetch_bytes = kBudget});
  Audit audit(reading, partitions);

  // Every partition gets a turn long before any is finished, and is then left unread.
  reading.wanted = [&](const Partition& partition) {
    return audit.next[static_cast<std::size_t>(partition.number)] == 0;
  };
  ASSERT_TRUE(reading.until([&] { return std::ranges::count(audit.next, 0) == 0; }));
  audit.note_memory();

  reading.wanted = [&](const Partition& partition) { return partition.number == partitions - 1; };
  ASSERT_TRUE(reading.until([&] { return audit.next.back() == each; }));
  EXPECT_EQ(reading.readers.begin()->second->lag(), each - audit.next.front());

  reading.wanted = [](const Partition&) { return true; };
  ASSERT_TRUE(reading.catch_up());
  EXPECT_EQ(reading.count, total);
  EXPECT_EQ(audit.wrong, 0);
  EXPECT_LT(audit.peak - before, kBudget);
}

TEST_P(KafkaPrefetch, StaysInBudgetWhenQuietPartitionsAllBurst) {
  const std::size_t before = heap_bytes();
  Reading reading(topic.address(), {.prefetch_bytes = kBudget});
  Audit audit(reading, partitions);
  ASSERT_TRUE(reading.catch_up());
  int rounds = 0;
  ASSERT_TRUE(reading.until([&] { return ++rounds > 20; }));

  fill(topic, partitions, each);
  audit.note_memory();
  ASSERT_TRUE(reading.until_count(total));
  EXPECT_EQ(audit.wrong, 0);
  EXPECT_LT(audit.peak - before, kBudget);
}

TEST(KafkaTrickle, LosesNothingWhenAQuietPartitionBecomesBusy) {
  const KafkaTopic topic(3);
  Reading reading(topic.address(), {.prefetch_bytes = kBudget});
  Audit audit(reading, 3);
  ASSERT_TRUE(reading.catch_up());
  int rounds = 0;
  ASSERT_TRUE(reading.until([&] { return ++rounds > 20; }));

  KafkaProducer producer(topic, {{"linger.ms", "0"}});
  for (int offset = 0; offset < 200; ++offset) {
    // The next three are on their way while the reader changes consumers.
    for (int partition = 0; partition < 3; ++partition) {
      producer.send({.value = value_at(partition, offset), .partition = partition});
    }
    ASSERT_TRUE(reading.until_count(3 * static_cast<std::size_t>(offset)));
  }
  ASSERT_TRUE(reading.until_count(600));
  EXPECT_THAT(audit.next, testing::Each(200));
  EXPECT_EQ(audit.wrong, 0);
}

INSTANTIATE_TEST_SUITE_P(Partitions, KafkaPrefetch,
                         testing::Values(Shape{4, 200'000}, Shape{200, 5000}));

}  // namespace
}  // namespace tine::test
