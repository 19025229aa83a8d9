#include <sys/resource.h>

#include <random>

#include "file_reading.hpp"

namespace tine::test {
namespace {

/// Each line starts with its time, in milliseconds.
class TimedFiles : public FileSource {
 protected:
  TimedFiles() {
    options.max_jump = Duration(1000);
    options.time_probe = [] {
      return [](std::span<const RawRecord> records, std::span<Time> times) {
        for (const RawRecord& record : records) {
          const std::string line(*record.value);
          times[record.offset] = line == "junk" ? Time::min() : Time(Duration(std::stoll(line)));
        }
      };
    };
  }

  /// Deals the times from 1 to `count` out at random. Returns their lines in order.
  Strings deal(int count, int files, std::size_t padding = 0) {
    std::mt19937 random(1);
    std::vector<std::string> texts(files);
    Strings lines;
    for (int time = 1; time <= count; ++time) {
      lines.push_back(std::to_string(time) + std::string(padding, '.'));
      texts[time <= files ? time - 1 : random() % files] += lines.back() + "\n";
    }
    std::ranges::shuffle(texts, random);
    for (int file = 0; file < files; ++file) {
      const fs::path path = input / ("part-" + std::to_string(file));
      if (file % 7 == 1) {
        put_gzip(path, texts[file]);
      } else if (file % 7 == 2) {
        put_zstd(path, texts[file]);
      } else {
        put(path, texts[file]);
      }
    }
    return lines;
  }
};

TEST_F(TimedFiles, AreMergedByTimeThroughRestarts) {
  const Strings expected = deal(900, 12);
  Strings seen;
  for (std::size_t most = 1; seen.size() < expected.size(); most += 5) {
    const Strings lines = run(most);
    ASSERT_FALSE(lines.empty());
    seen.insert(seen.end(), lines.begin(), lines.end());
  }
  EXPECT_EQ(seen, expected);
}

TEST_F(TimedFiles, TenThousandNeedFewDescriptorsAndASmallPosition) {
  const Strings expected = deal(30'000, 10'000);
  options.max_jump = Duration::max();
  options.prefetch_bytes = 16 << 20;
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{64, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  Strings seen;
  EXPECT_EQ(error_of([&] { seen = run(); }), "no error");
  setrlimit(RLIMIT_NOFILE, &before);
  EXPECT_TRUE(seen == expected);
  EXPECT_LT(position.token.size(), 330'000U);
}

TEST_F(TimedFiles, ThatOutgrowTheMemoryTakeTurnsInIt) {
  const Strings expected = deal(9000, 9, 900);
  options.max_jump = Duration::max();
  Strings seen = run(5000);
  std::ranges::copy(run(), std::back_inserter(seen));
  EXPECT_TRUE(seen == expected);
}

TEST_F(TimedFiles, AreNotLoadedAgainForEachMark) {
  options.until_caught_up = false;
  options.prefetch_bytes = 16 << 20;
  const Strings expected = deal(900, 3);
  for (const auto& file : fs::directory_iterator(input)) {
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  std::size_t probed = 0;
  options.time_probe = [&, probe = options.time_probe()] {
    return [&](std::span<const RawRecord> records, std::span<Time> times) {
      probed += records.size();
      probe(records, times);
    };
  };
  const auto reader = open();
  Strings seen;
  while (!reader->caught_up()) {
    reader->mark();
    for (const RawRecord& record : reader->read_to_mark(10)) seen.push_back(show(record));
  }
  EXPECT_EQ(seen, expected);
  EXPECT_EQ(probed, expected.size());
}

TEST_F(TimedFiles, AStrayCannotTakeTheWatermarkPastTheRestOfItsFile) {
  put(input / "a", "1\n90\n");
  put(input / "b", "2\n99000\n50\n");
  const auto reader = open();
  std::vector<std::int64_t> limits;
  while (!reader->caught_up()) {
    for (const RawRecord& record : reader->read(9)) {
      limits.push_back(record.unread_from.time_since_epoch().count());
    }
  }
  EXPECT_THAT(limits, ElementsAre(1, 2, 50, 50, 90));
}

TEST_F(TimedFiles, AStrayOrABadLineDoesNotHoldUpItsFile) {
  put(input / "a", "1\n99000\njunk\n3\n5\n");
  put(input / "b", "2\n4\n6\n");
  Strings seen = run();
  EXPECT_EQ(std::erase(seen, "99000") + std::erase(seen, "junk"), 2U);
  EXPECT_THAT(seen, ElementsAre("1", "2", "3", "4", "5", "6"));
}

}  // namespace
}  // namespace tine::test
