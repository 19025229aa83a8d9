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
  Strings deal(int count, int files) {
    std::mt19937 random(1);
    std::vector<std::string> texts(files);
    Strings lines;
    for (int time = 1; time <= count; ++time) {
      lines.push_back(std::to_string(time));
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

TEST_F(TimedFiles, AStrayOrABadLineDoesNotHoldUpItsFile) {
  put(input / "a", "1\n99000\njunk\n3\n5\n");
  put(input / "b", "2\n4\n6\n");
  Strings seen = run();
  EXPECT_EQ(std::erase(seen, "99000") + std::erase(seen, "junk"), 2U);
  EXPECT_THAT(seen, ElementsAre("1", "2", "3", "4", "5", "6"));
}

}  // namespace
}  // namespace tine::test
