#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <random>
#include <thread>

#include "files.hpp"
#include "listed_batch.hpp"
#include "scratch.hpp"
#include "tine/detail/file.hpp"

namespace tine::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class FileSink : public testing::Test {
 protected:
  std::unique_ptr<Sink> sink(const std::string& job = "job") {
    return detail::make_file_sink(path, {.name = "out", .job_uuid = job, .buffer_bytes = 1000});
  }

  std::unique_ptr<Sink> of_slot(std::uint32_t slot) {
    return detail::make_file_sink(
        path, {.name = "out", .job_uuid = "job", .slot = slot, .buffer_bytes = 2}, true);
  }

  std::optional<TxId> run(TxId txid, std::vector<ListedRow> rows) {
    const auto writer = sink();
    const auto cursor = writer->open();
    write_rows(*writer, txid, std::move(rows));
    return cursor;
  }

  Scratch scratch;
  fs::path path = scratch / "new/out.jsonl";
  fs::path cursor_path = scratch / "new/.out.jsonl.tine-cursor";
};

TEST_F(FileSink, WritesALineForEachValueAndKeepsItsCursor) {
  EXPECT_EQ(run(3, {{"a"}, {std::nullopt}}), std::nullopt);
  EXPECT_EQ(run(5, {{"b"}}), 3);
  EXPECT_EQ(contents(path), "a\nnull\nb\n");
}

TEST_F(FileSink, ARestoredJobAppendsOnceTheFormerHasStoppedBetweenWrites) {
  const auto heir = detail::make_file_sink(
      path, {.name = "out", .job_uuid = "heir", .former_jobs = {{"job", 1}, {"later", 2}}}, true);
  auto former = of_slot(0);
  former->open();
  write_rows(*former, 3, {{"a"}});
  EXPECT_EQ(sink()->peek_cursor(), 3);
  EXPECT_EQ(heir->peek_cursor(), std::nullopt);
  EXPECT_THAT(error_of([&] { sink("stranger")->peek_cursor(); }), HasSubstr("did not write"));
  EXPECT_THROW(heir->open(), Retry);
  write_rows(*former, 4, {{"b"}});
  former.reset();

  put(path, "a\nb\nhalf");
  EXPECT_THAT(error_of([&] { heir->open(); }), HasSubstr("cut the file to 4 bytes"));
  put(path, "a\nb\n");
  EXPECT_EQ(heir->open(), std::nullopt);
  write_rows(*heir, 4, {{"c"}});
  EXPECT_EQ(contents(path), "a\nb\nc\n");
  EXPECT_THAT(error_of([&] { of_slot(0)->open(); }), HasSubstr("did not write"));
}

TEST_F(FileSink, RefusesALineBreakBeforeWritingAnything) {
  try {
    run(4, {{std::string(5000, 'a')}, {"b\nc"}});
    FAIL();
  } catch (const RowRefused& refused) {
    EXPECT_EQ(refused.txid(), 4);
    EXPECT_EQ(refused.row(), 1);
  }
  EXPECT_EQ(contents(path), "");
}

TEST_F(FileSink, CompletesWhatACrashLeftAtAnyByte) {
  run(1, {{"first"}});
  const std::string cursor = contents(cursor_path);
  const std::string whole = "first\nsecond\nthird\n";
  for (std::size_t size = 6; size <= whole.size(); ++size) {
    for (const std::size_t zeros : {std::size_t{0}, whole.size() - size}) {
      put(path, whole.substr(0, size) + std::string(zeros, '\0'));
      put(cursor_path, cursor);
      EXPECT_EQ(run(2, {{"second"}}), 1);
      run(3, {{"third"}});
      EXPECT_EQ(contents(path), whole);
    }
  }
}

TEST_F(FileSink, LeavesAloneWhatItDidNotWrite) {
  run(1, {{"a"}});
  EXPECT_THAT(error_of([&] { sink("other job")->open(); }), HasSubstr("did not write"));
  append(path, "a note\n");
  EXPECT_THAT(error_of([&] { run(2, {{"b"}}); }), HasSubstr("something else has changed"));
  EXPECT_EQ(contents(path), "a\na note\n");
  put(path, "x\n");
  EXPECT_THAT(error_of([&] { sink()->open(); }), HasSubstr("something else has changed"));
  put(cursor_path, R"({"version":2})");
  EXPECT_THAT(error_of([&] { sink()->open(); }), HasSubstr("newer version"));
  put(cursor_path, "{");
  EXPECT_THAT(error_of([&] { sink()->open(); }), HasSubstr("damaged"));
  fs::remove(cursor_path);
  EXPECT_THAT(error_of([&] { sink()->open(); }), HasSubstr("did not write"));
  EXPECT_EQ(contents(path), "x\n");
}

TEST_F(FileSink, HasOneWriterWhoFollowsARotation) {
  const auto writer = sink();
  writer->open();
  EXPECT_THROW(sink()->open(), Retry);
  write_rows(*writer, 1, {{"a"}});
  fs::rename(path, scratch / "rotated");
  EXPECT_THROW(write_rows(*writer, 2, {{"b"}}), Retry);
  EXPECT_EQ(writer->open(), 1);
  write_rows(*writer, 2, {{"b"}});
  EXPECT_EQ(contents(scratch / "rotated") + "|" + contents(path), "a\n|b\n");
}

TEST_F(FileSink, SurvivesKills) {
  const auto rows_of = [](TxId txid) {
    return std::vector<ListedRow>(50, {std::to_string(txid) + std::string(200, 'x')});
  };
  const auto write_up_to = [&](TxId last) {
    const auto writer = sink();
    for (TxId txid = writer->open().value_or(0) + 1; txid <= last; ++txid) {
      write_rows(*writer, txid, rows_of(txid));
    }
  };
  write_up_to(1);
  std::mt19937 random(1);
  for (int kill_count = 0; kill_count < 30; ++kill_count) {
    const auto goal = fs::file_size(path) + random() % 20000;
    const pid_t child = fork();
    if (child == 0) {
      error_of([&] { write_up_to(UINT64_MAX); });
      _exit(1);
    }
    while (fs::file_size(path) < goal) ASSERT_EQ(waitpid(child, nullptr, WNOHANG), 0);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  const TxId last = sink()->open().value() + 2;
  write_up_to(last);
  std::string expected;
  for (TxId txid = 1; txid <= last; ++txid) {
    for (const ListedRow& row : rows_of(txid)) expected += *row.value + "\n";
  }
  EXPECT_TRUE(contents(path) == expected);
}

TEST_F(FileSink, EachSlotHasItsOwnFileAndCursor) {
  for (const std::uint32_t slot : {0, 1, 12}) {
    const auto writer = of_slot(slot);
    EXPECT_EQ(writer->open(), std::nullopt);
    write_rows(*writer, slot + 1, {{std::to_string(slot)}});
  }
  EXPECT_EQ(of_slot(1)->open(), 2);
  EXPECT_EQ(contents(path), "0\n");
  EXPECT_EQ(contents(scratch / "new/out.1.jsonl"), "1\n");
  EXPECT_EQ(contents(scratch / "new/out.12.jsonl"), "12\n");
}

TEST_F(FileSink, AFormerOwnerThatWakesChangesNothing) {
  const std::vector<ListedRow> rows{{"a"}, {"b"}, {"c"}};
  // The rows are visited twice: to be checked, and to be written.
  for (int paused_at = 0; paused_at < 6; ++paused_at) {
    fs::remove_all(path.parent_path());
    const auto former = of_slot(0);
    const auto owner = of_slot(0);
    former->open();
    const PausingBatch batch(1, rows, [&](int visit) {
      if (visit != paused_at) return;
      EXPECT_EQ(owner->open(), std::nullopt);
      write_rows(*owner, 1, rows);
      fs::resize_file(path, 0);
      owner->open();
      write_rows(*owner, 2, {{"after a rotation"}});
    });
    EXPECT_THROW(batch.write_to(*former), Retry);
    EXPECT_EQ(contents(path), "after a rotation\n");
    EXPECT_EQ(former->open(), 2);
    EXPECT_THROW(write_rows(*owner, 3, {{"d"}}), Retry);
    EXPECT_EQ(owner->open(), 2);
  }
}

TEST_F(FileSink, SurvivesPausedOwners) {
  const auto line_of = [](TxId txid) { return std::to_string(txid) + std::string(200, 'x'); };
  const auto write_some = [&](TxId batches) {
    const auto writer = of_slot(0);
    const TxId cursor = writer->open().value_or(0);
    for (TxId txid = cursor + 1; txid <= cursor + batches; ++txid) {
      write_rows(*writer, txid, std::vector<ListedRow>(3, {line_of(txid)}));
    }
  };
  write_some(1);
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    const auto goal = fs::file_size(path) + 1 + random() % 3000;
    const pid_t child = fork();
    if (child == 0) _exit(error_of([&] { write_some(UINT32_MAX); }).starts_with("another") ? 0 : 1);
    while (fs::file_size(path) < goal) ASSERT_EQ(waitpid(child, nullptr, WNOHANG), 0);
    // It is resumed and paused anew for as long as it is caught with the lock.
    EXPECT_TRUE(eventually([&] {
      siginfo_t state{};
      kill(child, SIGSTOP);
      waitid(P_PID, child, &state, WSTOPPED | WEXITED | WNOWAIT);
      const std::string failure = error_of([&] { write_some(2); });
      kill(child, SIGCONT);
      EXPECT_THAT(failure, testing::AnyOf("no error", HasSubstr("resume or kill it")));
      return failure == "no error";
    }));
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
  std::string expected;
  for (TxId txid = 1, last = of_slot(0)->open().value(); txid <= last; ++txid) {
    for (int row = 0; row < 3; ++row) expected += line_of(txid) + "\n";
  }
  EXPECT_TRUE(contents(path) == expected);
}

TEST(StdoutSink, TwoSinksNeverShareALine) {
  const auto print = [](char letter) {
    const auto sink = detail::make_stdout_sink({.buffer_bytes = 1000});
    EXPECT_EQ(sink->open(), std::nullopt);
    write_rows(*sink, 1, std::vector<ListedRow>(500, {std::string(9000, letter)}));
  };
  testing::internal::CaptureStdout();
  std::thread other(print, 'a');
  print('b');
  other.join();
  std::istringstream printed(testing::internal::GetCapturedStdout());
  std::map<std::string, int> counts;
  for (std::string line; std::getline(printed, line);) ++counts[line];
  EXPECT_TRUE(counts == (std::map<std::string, int>{{std::string(9000, 'a'), 500},
                                                    {std::string(9000, 'b'), 500}}));
}

}  // namespace
}  // namespace tine::test
