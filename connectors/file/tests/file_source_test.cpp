#include <sys/stat.h>

#include <random>

#include "file_reading.hpp"

namespace tine::test {
namespace {

TEST_F(FileSource, ReadsFilesInNameOrderAndNamesTheirLines) {
  put(input / "b", "\n3\n");
  put(input / "a", "1\r\n\r\n2");
  put(input / ".hidden", "no\n");
  put(input / "empty", "");
  fs::create_directory(input / "folder");
  EXPECT_THAT(run(), ElementsAre("1", "2", "3"));
  EXPECT_THAT(places,
              ElementsAre(EndsWith("/a line 1"), EndsWith("/a line 3"), EndsWith("/b line 2")));
  EXPECT_THAT(run(), IsEmpty());
}

TEST_F(FileSource, ReadsAFileAsPeopleSaveIt) {
  for (const std::string bytes :
       {"\xEF\xBB\xBFx y\r\nz\r\n", "\n \t\nx y\n\n\nz\n\n", "x y\rz\r", "x y\n\xEF\xBB\xBFz"}) {
    EXPECT_THAT(read_afresh(bytes), ElementsAre("x y", "z")) << bytes;
  }
}

TEST_F(FileSource, RefusesWhatItCannotRead) {
  EXPECT_THAT(error_of([&] { read_afresh("\xFF\xFEx\0\n\0"s); }), HasSubstr("UTF-16"));
  EXPECT_THAT(error_of([&] { read_afresh("x\0y\0\n\0"s); }), HasSubstr("UTF-16"));
  EXPECT_THAT(error_of([&] {
                read_afresh(
                    "\xFD"
                    "7zXZ\0\0"s);
              }),
              HasSubstr("compressed"));
  position.token = "file 3\n";
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("newer version"));
  input = scratch / "pipe";
  EXPECT_THAT(error_of([&] { source(); }), HasSubstr("does not exist"));
  ASSERT_EQ(mkfifo(input.c_str(), 0600), 0);
  EXPECT_THAT(error_of([&] { source(); }), HasSubstr("is a pipe"));
}

TEST_F(FileSource, LinesHaveALimit) {
  const std::string longest(16 << 20, 'x');
  EXPECT_TRUE(read_afresh("a\n" + longest + "\r\nb\n") == (Strings{"a", longest, "b"}));
  EXPECT_THAT(read_afresh("a\nx" + longest + "\nb\n"),
              ElementsAre("a", testing::ContainsRegex("^bad: .*16 MiB"), "b"));
  EXPECT_THAT(places.at(1), EndsWith("/a line 2"));
}

TEST_F(FileSource, AnEndlessLineIsBadAtOnceAndItsRestIsSkipped) {
  put(input / "a", "endless");
  fs::resize_file(input / "a", 200 << 20);
  EXPECT_THAT(run(1), ElementsAre(testing::StartsWith("bad: ")));
  EXPECT_THAT(run(), IsEmpty());
  append(input / "a", "still\nnext\n");
  EXPECT_THAT(run(), ElementsAre("next"));
  EXPECT_THAT(places, ElementsAre(EndsWith("/a line 2")));
}

TEST_F(FileSource, ReadsSubdirectoriesButNoMarkers) {
  for (const char* folder : {"day=2", "day=10", "_temporary", ".staging"}) {
    fs::create_directory(input / folder);
    for (const char* name : {"part-10", "part-2", "_SUCCESS", ".part-2.crc"}) {
      put(input / folder / name, folder + "/"s + name + "\n");
    }
  }
  fs::create_directory_symlink(input, input / "day=2/loop");
  EXPECT_THAT(run(),
              ElementsAre("day=2/part-2", "day=2/part-10", "day=10/part-2", "day=10/part-10"));
}

TEST_F(FileSource, ReadsDataWhoseNameBeginsLikeAMarkers) {
  put(input / "_events", "1\n");
  put(input / "_metadata_eu.jsonl", "2\n");
  put(input / "_started_auctions", "3\n");
  put(input / "_started_4711", "no\n");
  EXPECT_THAT(run(), ElementsAre("1", "2", "3"));
}

TEST_F(FileSource, TakesNoYearForTheAgeOfARotatedLog) {
  for (const std::string year : {"2023", "2024"}) put(input / ("access." + year + ".log"), year);
  EXPECT_THAT(run(), ElementsAre("2023", "2024"));
}

TEST_F(FileSource, AnArchiveIsNoCopyForBeginningAlike) {
  const std::string header = std::string(2000, 'h') + "\n";
  put(input / "log", header + "new\n");
  put_gzip(input / "log.1.gz", header + "old\n");
  EXPECT_THAT(run(), ElementsAre(testing::_, "old", testing::_, "new"));
}

TEST_F(FileSource, ALogThatBeginsAsItsArchiveDoesIsNew) {
  put(input / "log", "ping\n");
  run();
  put(input / ".next", "ping\nping\n");
  put_gzip(input / "log.1.gz", "ping\n");
  fs::rename(input / ".next", input / "log");
  EXPECT_THAT(run(), ElementsAre("ping", "ping"));
}

TEST_F(FileSource, KnowsACopyUnderTheOtherNamesThatToolsGiveIt) {
  for (const std::string copy : {"app.1.log", "app.log-1740992400", "done/app.log"}) {
    for (const bool looks_between : {false, true}) {
      const Scratch fresh;
      input = fresh.path();
      position = {};
      fs::create_directory(input / "done");
      put(input / "app.log", "1\n2\n");
      Strings seen = run();
      fs::copy_file(input / "app.log", input / copy);
      if (looks_between) std::ranges::copy(run(), std::back_inserter(seen));
      copy.starts_with("done") ? (void)fs::remove(input / "app.log") : put(input / "app.log", "");
      std::ranges::copy(run(), std::back_inserter(seen));
      EXPECT_THAT(seen, ElementsAre("1", "2")) << copy;
    }
  }
}

TEST_F(FileSource, KnowsAFinishedFileThatIsCompressedUnderAnotherName) {
  put(input / "app.log", "1\n");
  run();
  put_gzip(input / "app.log.old.gz", "1\n");
  fs::remove(input / "app.log");
  EXPECT_THAT(run(), IsEmpty());
}

TEST_F(FileSource, ReadsCompressedFilesAndResumesInThem) {
  put_gzip(input / "a.gz", "1\n2\n");
  put_gzip(input / "a.gz", "3\r\n4", "a");
  put_zstd(input / "b",
           "\xEF\xBB\xBF"
           "5\n6\n");
  EXPECT_THAT(run(1), ElementsAre("1"));
  EXPECT_THAT(run(4), ElementsAre("2", "3", "4", "5"));
  EXPECT_THAT(run(), ElementsAre("6"));
  EXPECT_THAT(places, ElementsAre(EndsWith("/b line 2")));
  EXPECT_THAT(run(), IsEmpty());
}

TEST_F(FileSource, AnArchiveThatIsCutShortIsNotTakenForWhole) {
  put_gzip(input / "a.gz", "1\n2\n3\n");
  fs::resize_file(input / "a.gz", fs::file_size(input / "a.gz") - 6);
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("a.gz"));
}

TEST_F(FileSource, CountsEachLineOnceThroughEveryKindOfRotation) {
  options.until_caught_up = false;
  const auto named = [&](int age, const char* ending = "") {
    return input / ("app.log." + std::to_string(age) + ending);
  };
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    input = scratch / std::to_string(seed);
    fs::create_directory(input);
    position = {};
    const fs::path log = input / "app.log";
    Strings written;
    Strings seen;
    const auto maybe_run = [&] {
      if (random() % 2 == 0) std::ranges::copy(run(random() % 9), std::back_inserter(seen));
    };
    for (int rotation = 0; rotation < 8; ++rotation) {
      for (auto count = 1 + random() % 6; count > 0; --count) {
        written.push_back("line " + std::to_string(written.size()));
        append(log, written.back() + "\n");
        maybe_run();
      }
      for (int age = rotation; age > 0; --age) fs::rename(named(age, ".gz"), named(age + 1, ".gz"));
      if (seed % 2 == 0) {
        fs::copy_file(log, named(1));
      } else {
        fs::rename(log, named(1));
      }
      maybe_run();
      put(log, "");
      maybe_run();
      put_gzip(named(1, ".gz"), contents(named(1)));
      maybe_run();
      fs::remove(named(1));
      maybe_run();
    }
    std::ranges::copy(run(), std::back_inserter(seen));
    ASSERT_EQ(seen, written) << "seed " << seed;
  }
}

TEST_F(FileSource, ReadsFilesThatGrowOrAppearOutOfOrder) {
  put(input / "b", "1\n");
  put(input / "c", "2\n");
  run();
  append(input / "b", "4\n");
  put(input / "a", "3\n");
  EXPECT_THAT(run(), ElementsAre("3", "4"));
}

TEST_F(FileSource, FollowsAFileAndWaitsForWholeLines) {
  options.until_caught_up = false;
  put(input / "a", "1\r");
  append(input / "b", "par");
  const auto reader = open();
  Strings seen;
  const auto has = [&](std::size_t count) {
    return eventually([&] {
      for (const auto& record : reader->read(9)) seen.push_back(show(record));
      return seen.size() >= count && reader->lag() == 0;
    });
  };
  ASSERT_TRUE(has(1));
  append(input / "a", "\n2\n");
  ASSERT_TRUE(has(2));
  EXPECT_THAT(reader->place(1), EndsWith("/a line 2"));
  append(input / "b", "t\n");
  ASSERT_TRUE(has(3));
  EXPECT_THAT(seen, ElementsAre("1", "2", "part"));

  put(input / "b", "other lines\n");
  EXPECT_THROW((void)has(4), InputLost);
}

TEST_F(FileSource, AnAppendToALineThatWasReadIsNotMisread) {
  read_afresh("one");
  append(input / "a", "\ntw");
  EXPECT_THAT(run(), ElementsAre("tw"));
  append(input / "a", "o\n");
  EXPECT_THAT(loss(), HasSubstr("line 2 of"));
  accept_loss();
  EXPECT_THAT(run(), ElementsAre("o"));
}

TEST_F(FileSource, ATruncatedOrReplacedFileIsLostUntilAccepted) {
  input = scratch / "a";
  put(input, "1\n2\n");
  run();
  put(input, "1\n");
  EXPECT_THAT(loss(), HasSubstr("truncated"));
  put(input, "1\n3\n4\n");
  EXPECT_THAT(loss(), HasSubstr("replaced"));
  accept_loss();
  EXPECT_THAT(run(), ElementsAre("1", "3", "4"));
  EXPECT_EQ(position.offset, 5);
}

TEST_F(FileSource, OnlyAFileThatWasReadToItsEndMayBeDeleted) {
  put(input / "a", "1\n");
  put(input / "b", "2\n3\n");
  run(2);
  fs::remove(input / "a");
  fs::remove(input / "b");
  EXPECT_THAT(loss(), HasSubstr("b is gone, with 2 bytes unread from line 2"));
  accept_loss();
  put(input / "c", "4\n");
  EXPECT_THAT(run(), ElementsAre("4"));
}

TEST_F(FileSource, BlankLinesAtTheEndAreNoLoss) {
  put(input / "a", "1\n\n\n");
  run(1);
  fs::remove(input / "a");
  EXPECT_EQ(loss(), "nothing lost");
}

TEST_F(FileSource, ResumesAfterRotationAndInACopy) {
  put(input / "log", "1\n2\n");
  run(1);
  fs::rename(input / "log", input / "earlier");
  put(input / "log", "3\n4\n");
  EXPECT_THAT(run(2), ElementsAre("2", "3"));
  const Scratch elsewhere;
  fs::copy(input, elsewhere.path());
  input = fs::relative(elsewhere.path());
  EXPECT_THAT(run(), ElementsAre("4"));
}

TEST_F(FileSource, CanStartAtTheEnd) {
  put(input / "a", "1\n2\n");
  position = source()->start({}, {.kind = Start::Kind::latest});
  append(input / "a", "3\n");
  EXPECT_THAT(run(), ElementsAre("3"));
  EXPECT_THROW(source()->start({}, {.kind = Start::Kind::time}), Error);
}

TEST_F(FileSource, RandomAppendsAndRestartsGiveEachLineOnce) {
  options.until_caught_up = false;
  std::mt19937 random(1);
  Strings expected;
  Strings expected_places;
  std::string bytes;
  for (int line = 1; line <= 2000; ++line) {
    if (line % 5 != 0) {
      expected.push_back(std::to_string(line) + std::string(random() % 50 ? 9 : 9000, 'x'));
      expected_places.push_back((input / "a").string() + " line " + std::to_string(line));
      bytes += expected.back();
    }
    bytes += random() % 2 ? "\n" : "\r\n";
  }
  Strings seen;
  Strings seen_places;
  for (std::size_t written = 0; seen.size() < expected.size();) {
    const std::string piece = bytes.substr(written, random() % 3000);
    append(input / "a", piece);
    written += piece.size();
    std::ranges::copy(run(1 + random() % 20), std::back_inserter(seen));
    std::ranges::copy(places, std::back_inserter(seen_places));
  }
  EXPECT_TRUE(seen == expected);
  EXPECT_EQ(seen_places, expected_places);
}

class CsvFile : public FileSource {
 protected:
  CsvFile() { format.configure(options); }
};

TEST_F(CsvFile, ReadsAFileAsSpreadsheetsSaveIt) {
  for (const std::string bytes : {
           "bidder,price\n\"a,\nb\",1\nc,2\n",
           "\xEF\xBB\xBF\"Bidder\";\"PRICE\"\r\n\"a,\r\nb\";1\r\n;\r\n\"\";\"\"\r\n\r\nc;2",
           "Bids by price\n\nprice\tcity\tbidder\n1\t\t\"a,\nb\"\n2\tOslo\tc\n",
           "sep=;\nBids;;\nbidder;price;\n\"a,\nb\";1;\nbidder;price;\nc;2;\n",
       }) {
    EXPECT_THAT(read_afresh(bytes), ElementsAre("a,\nb=1", "c=2")) << bytes;
  }
}

TEST_F(CsvFile, ResumesInMidFileAndGivesEachFileItsHeader) {
  put(input / "a", "Title\nbidder,price\n\"x\ny\",1\nz,2\n");
  put(input / "b", "note;price;bidder\n!;3;w\n");
  EXPECT_THAT(run(1), ElementsAre("x\ny=1"));
  EXPECT_THAT(run(), ElementsAre("z=2", "w=3!"));
  EXPECT_THAT(places, ElementsAre(EndsWith("/a line 5"), EndsWith("/b line 2")));
}

TEST_F(CsvFile, AStrayOrUnclosedQuoteSpoilsOnlyItsLine) {
  for (const std::string bad : {"\"a\"b,1", "\"a,1"}) {
    for (const std::string last : {"\"d\",3\n", "d,3\r\n", "d,3"}) {
      put(input / "a", "bidder,price\n" + bad + "\r\nc,2\n" + last);
      const auto reader = open();
      Strings seen;
      while (!reader->caught_up()) {
        for (const RawRecord& record : reader->read(9)) {
          if (record.value == bad) {
            EXPECT_THROW(format.decode(record), Error);
          }
          seen.push_back(record.value == bad ? "bad" : show(record));
        }
      }
      EXPECT_THAT(seen, ElementsAre("bad", "c=2", "d=3")) << bad << last;
      EXPECT_THAT(reader->place(2), EndsWith("/a line 4"));
    }
  }
}

TEST_F(CsvFile, AFollowedFileWarnsThatItWaitsForAQuote) {
  options.until_caught_up = false;
  testing::internal::CaptureStderr();
  EXPECT_THAT(read_afresh("bidder,price\na,1\n\"b,2\nc,3\n"), ElementsAre("a=1"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("/a line 3 opens a quote"));
}

TEST_F(CsvFile, RefusesAHeaderThatIsMissingOrAmbiguous) {
  const auto refusal = [&](const char* bytes) { return error_of([&] { read_afresh(bytes); }); };
  EXPECT_THAT(refusal("a,1\n"), HasSubstr("names the columns bidder, price"));
  EXPECT_THAT(refusal("bidder;cost\na;1\n"), HasSubstr("names the columns price;"));
  EXPECT_THAT(refusal("bidder,price,Price\n"), HasSubstr("price twice"));
  EXPECT_THAT(refusal("a,1\nbidder,price\nb,2\n"), HasSubstr("a title or data"));
  EXPECT_THAT(read_afresh("\n\n"), IsEmpty());
}

TEST_F(CsvFile, WaitsForAHeaderThatIsStillBeingWritten) {
  options.until_caught_up = false;
  EXPECT_THAT(read_afresh("Title\nbidder,pri"), IsEmpty());
  append(input / "a", "ce\n\"a\n");
  EXPECT_THAT(run(), IsEmpty());
  append(input / "a", "b\",1\n");
  EXPECT_THAT(run(), ElementsAre("a\nb=1"));
}

}  // namespace
}  // namespace tine::test
