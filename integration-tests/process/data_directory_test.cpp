#include <sys/resource.h>

#include <fstream>
#include <random>

#include "job_test.hpp"

namespace tine::test {
namespace {

namespace fs = std::filesystem;

class DataDirectory : public JobTest {
 protected:
  /// Adds words that neither repeat nor compress to the input, and to `expected`.
  std::string add_words(int count) {
    std::vector<std::string> words;
    for (; count > 0; --count) ++expected[words.emplace_back(std::to_string(random()))];
    return input(words);
  }

  Outcome count_words() { return run(word_count(input({})) + Words{"--until-caught-up"}); }
  Outcome dump_counts() { return run({"tine", "dump", "--data", data, "counts"}); }

  void expect_nothing_lost() {
    catch_up(word_count(input({})));
    EXPECT_TRUE(dump("counts") == expected);
  }

  std::mt19937_64 random{5};
  Totals expected;
};

TEST_F(DataDirectory, ThatIsLockedIsRefused) {
  LiveJob first(word_count(add_words(10)));
  expect_failure(count_words(), {data, "locked", "stop"});
  expect_failure(dump_counts(), {"locked", "tine query"});
  EXPECT_EQ(first.end(SIGTERM).code, 0);
  expect_nothing_lost();
}

TEST_F(DataDirectory, OfAnotherJobIsRefused) {
  catch_up(word_count(add_words(10)));
  expect_failure(run({"spend", "run", "--data", data, "--source", "bids=" + input({})}),
                 {"belongs to job \"word-count\"", "--data"});
  expect_failure(run(word_count(input({})) + Words{"--shards", "7"}), {"128", "--shards"});
  expect_nothing_lost();
}

TEST_F(DataDirectory, OfANewerFormatIsRefused) {
  catch_up(word_count(add_words(10)));
  const std::string format = read_file(data + "/FORMAT");
  std::ofstream(data + "/FORMAT") << "tine data directory, format 99\n";
  expect_failure(count_words(), {"format 99", "newer"});
  expect_failure(dump_counts(), {"format 99", "newer"});
  std::ofstream(data + "/FORMAT") << format;
  expect_nothing_lost();
}

TEST_F(DataDirectory, ThatNoJobHasUsedIsNotDumped) {
  expect_failure(dump_counts(), {data, "--data"});
  EXPECT_FALSE(fs::exists(data));
}

// Damage to a file that is no longer needed does no harm. Any other must be reported.
TEST_F(DataDirectory, ThatIsDamagedNeverGivesWrongTotals) {
  for (int runs = 0; runs < 3; ++runs) catch_up(word_count(add_words(2000)));
  const fs::path intact = scratch / "intact";
  fs::rename(data, intact);
  int reported = 0;
  for (const auto& file : fs::recursive_directory_iterator(intact)) {
    if (!file.is_regular_file() || file.file_size() == 0) continue;
    for (const bool removed : {false, true}) {
      const fs::path name = relative(file.path(), intact);
      SCOPED_TRACE(name.string() + (removed ? " removed" : " overwritten in part"));
      fs::remove_all(data);
      fs::copy(intact, data, fs::copy_options::recursive);
      std::fstream(data / name).seekp(static_cast<std::streamoff>(file.file_size() / 3))
          << "damage, damage";
      if (removed) fs::remove(data / name);

      Outcome outcome = count_words();
      if (outcome.code == 0) outcome = dump_counts();
      if (outcome.code == 0) {
        EXPECT_TRUE(dump("counts") == expected);
      } else {
        ++reported;
        expect_failure(outcome, {"damaged", "backup"});
      }
    }
  }
  EXPECT_GE(reported, 6);
}

TEST_F(DataDirectory, PastAFileSizeLimitLosesNothing) {
  catch_up(word_count(add_words(100)));
  Process limited(word_count(add_words(100'000)) + Words{"--until-caught-up"}, [] {
    const rlimit limit{64 << 10, 64 << 10};
    setrlimit(RLIMIT_FSIZE, &limit);
  });
  expect_failure(limited.wait(), {data, "File too large", "run again"});
  expect_nothing_lost();
}

TEST_F(DataDirectory, OnAFullDiskLosesNothing) {
  const auto fill_the_disk = [&] {
    add_words(100'000);
    for (const char* room : {"0", "20", "300", "3000", "30000", "300000"}) {
      SCOPED_TRACE(room);
      Process job(word_count(input({})) + Words{"--until-caught-up"}, [&] {
        setenv("LD_PRELOAD", TINE_BIN_DIR "/../tests/libfull-disk.so", 1);
        setenv("FULL_DISK_DIRECTORY", fs::weakly_canonical(data).c_str(), 1);
        setenv("FULL_DISK_ROOM", room, 1);
      });
      expect_failure(job.wait(), {data, "disk is full", "free some space"});
    }
    expect_nothing_lost();
  };
  fill_the_disk();  // while the directory is being created
  fill_the_disk();  // once it holds state
}

}  // namespace
}  // namespace tine::test
