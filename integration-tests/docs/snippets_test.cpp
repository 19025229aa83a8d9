// Includes each C++ block of the manual where its page says that it belongs, and runs it.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <google/protobuf/wrappers.pb.h>
#include <unistd.h>

#include <bitset>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <tine/client.hpp>
#include <tine/storm.hpp>
#include <tine/test_driver.hpp>
#include <tine/tine.hpp>

#include "process.hpp"

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Pair;
using Int = std::int64_t;

namespace readme {
#include "README/tine.inc"
}

namespace spouts {
#include "storm/spouts-and-bolts.inc"
// Below the first, which opens the namespace.
#include "storm/components.inc"

struct Emitted : SpoutCollector {
  std::vector<TaskId> emit(Values values, Value id, To /*to*/) override {
    all.push_back(Value(values).json() + id.json());
    return {};
  }

  std::vector<std::string> all;
};

TEST(Snippets, ASpoutEmitsAFailedTupleAgain) {
  Emitted out;
  Numbers spout;
  spout.collector = &out;
  spout.next_tuple(out);
  spout.next_tuple(out);
  spout.fail(1);
  EXPECT_THAT(out.all, ElementsAre("[1]1", "[2]2", "[1]1"));
}

}  // namespace spouts

TEST(Snippets, BothWordCountsCount) {
  for (const auto build : {readme::build, spouts::build}) {
    tine::TestDriver job(build);
    job.push("sentences", "the cat the");
    job.commit();
    EXPECT_THAT((job.table<std::string, Int>("counts")),
                ElementsAre(Pair("cat", 1), Pair("the", 2)));
  }
}

namespace api {
#include "api/read-and-write.inc"
// These use that type.
#include "joins/join-with-what-was-valid-then.inc"
#include "totals/write-an-aggregator-of-your-own.inc"

void build(tine::Topology& topology) {
  // clang-format off
#include "api/read-and-write-2.inc"
#include "totals/send-the-totals-to-a-sink.inc"
#include "totals/keep-several-figures-at-once.inc"
#include "totals/keep-the-latest-value.inc"
#include "windows/use-windows-that-overlap.inc"
#include "windows/see-results-before-a-window-closes.inc"
#include "windows/group-bursts-of-activity.inc"
#include "windows/rank-the-keys-of-each-day.inc"
#include "late-records/drop-duplicates.inc"
#include "joins/look-up-the-current-row.inc"
#include "joins/join-with-what-was-valid-then-2.inc"
  // clang-format on
  once.sink("once", tine::json());
  bids.persistent_aggregate("longest", Longest());
  {
#include "api/measure.inc"
  }
}

TEST(Snippets, TheGuidesAreOneJob) {
  tine::TestDriver job(build, {.threads = 2, .params = {{"floor", "10"}}});
  job.push("bids", Bid{1, "b1", 50, tine::Time(5s)});
  job.commit();
  EXPECT_EQ(job.sink_records("large").at(0).key, "b1");
  EXPECT_THAT(job.sink("spend-updates"), ElementsAre(R"({"key":"b1","value":50})"));
  EXPECT_THAT(job.sink("spend-so-far"), ElementsAre(R"({"key":1,"value":50})"));
  EXPECT_EQ((job.table<Int, std::tuple<Int, Int>>("figures").at(1)), std::tuple(1, 50));
  EXPECT_THAT((job.table<std::string, Int>("leading")), ElementsAre(Pair("b1", 1)));
  EXPECT_EQ((job.table<std::monostate, std::size_t>("longest").at({})), 2U);
  EXPECT_THAT(job.sink("hourly"), ElementsAre(testing::EndsWith(R"("is_final":false})")));
  EXPECT_EQ(tine::Gauge("latest_price").value(), 50);

  job.advance_watermark("bids", tine::Time(1h));
  EXPECT_EQ(job.sink("busy-auctions").size(), 10U);
  EXPECT_THAT(job.sink("hourly").back(), testing::EndsWith(R"("is_final":true})"));
  EXPECT_THAT(job.sink("visits"), ElementsAre(testing::HasSubstr(R"("start":5000,"end":905000)")));
}

TEST(Snippets, BidsAreChargedRankedAndDeduplicated) {
  tine::TestDriver job(build);
  job.push("fees", Fee{1, tine::Decimal("0.025"), tine::Time(1s)});
  job.push("fees", Fee{1, tine::Decimal("0.5"), tine::Time(9s)});
  for (const char* bidder : {"b1", "b2", "b2"})
    job.push("bids", Bid{1, bidder, 50, tine::Time(5s)});
  job.close_windows();
  EXPECT_EQ(job.sink("charged"), std::vector<std::string>(3, R"("1.25")"));
  EXPECT_EQ(job.sink("once").size(), 1U);
  EXPECT_THAT(
      job.sink("keenest"),
      ElementsAre(testing::HasSubstr(R"([{"key":"b2","value":2},{"key":"b1","value":1}])")));
}

TEST(Snippets, ALateBidIsTakenByOneWindowAndDroppedByAnother) {
  tine::TestDriver job([](tine::Topology& topology) {
    const auto bids = topology.source("bids", tine::json<Bid>()).event_time(&Bid::at);
#include "late-records/drop-them-from-one-operator.inc"
#include "late-records/send-late-records-to-a-sink.inc"
  });
  job.push("bids", Bid{1, "b1", 50, tine::Time(90s)});
  job.push("bids", Bid{1, "b2", 60, tine::Time(5s)});
  job.commit();
  EXPECT_EQ(job.sink<Bid>("late-bids").at(0).bidder, "b2");
  EXPECT_EQ(job.counter("late"), 2U);
}

TEST(Snippets, MoneyIsExact) {
#include "api/use-money-dates-and-bytes.inc"
  EXPECT_EQ(gross.to_string() + " " + share.to_string(), "71.36 10.19");
}

#include "upgrade/migrations.inc"

TEST(Snippets, TheMigrationChangesKeysAndValues) {
  tine::TestDriver job([](tine::Topology& topology) {
    topology.source("bids", tine::json<OldBid>()).group_by(&OldBid::bidder).to_table("latest");
  });
  job.push("bids", OldBid{"7", 1.25});
  job.commit();
  job.upgrade([](tine::Topology& topology) {
    const auto bids = topology.source("bids", tine::json<Bid>());
#include "upgrade/migrations-2.inc"
  });
  EXPECT_EQ((job.table<Int, Bid>("latest").at(7).price), 125);
}

}  // namespace api

namespace unit_tests {
#include "testing/test-a-job.inc"
// These test that job.
#include "testing/move-time.inc"
#include "testing/test-bad-input.inc"
}  // namespace unit_tests

namespace fields {
#include "upgrade/new-fields.inc"
BOOST_DESCRIBE_STRUCT(Account, (), (balance, currency))

struct OldAccount {
  Int balance;
};
BOOST_DESCRIBE_STRUCT(OldAccount, (), (balance))

template <class T>
void keep(tine::Topology& topology) {
  topology.source("accounts", tine::json<T>()).group_by(&T::balance).to_table("accounts");
}

TEST(Snippets, ANewFieldTakesItsDefault) {
  tine::TestDriver job(keep<OldAccount>);
  job.push("accounts", OldAccount{5});
  job.commit();
  job.upgrade(keep<Account>);
  EXPECT_EQ((job.table<Int, Account>("accounts").at(5).currency), "EUR");
}

}  // namespace fields

#include "avro/avro-and-a-schema-registry.inc"

TEST(Snippets, AvroIsReadAndWritten){
#include "avro/avro-and-a-schema-registry-2.inc"
}

// A field's traits are set outside any namespace, so that page's function takes another name.
#define build follow_products
#include "debezium/following-a-database-with-debezium.inc"
#undef build

TEST(Snippets, AMirrorFollowsItsTable) {
  tine::TestDriver job(follow_products);
  job.push("products",
           R"({"op":"c","source":{"ts_ms":1},"after":{"id":1,"shelf":"top","price":"BOI="}})");
  job.commit();
  EXPECT_THAT((job.table<std::string, tine::Decimal>("worth")),
              ElementsAre(Pair("top", tine::Decimal("12.50"))));
  EXPECT_EQ(job.sink("new-products").size(), 1U);
}

#include "sources-and-sinks/times.inc"

TEST(Snippets, AFieldHasItsOwnNameAndUnit) {
  const std::string_view text = R"({"celsius":4,"@timestamp":1700000000})";
  EXPECT_EQ(tine::json<Reading>().decode({.value = text}).at, tine::Time(1'700'000'000s));
}

namespace formats {
#include "sources-and-sinks/csv.inc"

namespace shop {
using Order = google::protobuf::StringValue;
}

TEST(Snippets, CsvAndProtobufAreRead) {
  tine::TestDriver job([](tine::Topology& topology) {
#include "sources-and-sinks/csv-2.inc"
#include "sources-and-sinks/protobuf.inc"
  });
  job.push("sales", "Order ID,amount,at");
  job.push("sales", "1,2.5,2026-01-31T12:00:00Z");
  job.push("plain", "\n\2hi");
  job.commit();
  EXPECT_EQ(job.counter("records"), 2U);
  EXPECT_THAT(job.sink("copy"), ElementsAre(std::string("\0\0\0\0\x2a\0\n\2hi", 10)));
}

}  // namespace formats

#include "extending/store-a-type-of-your-own.inc"

namespace own {
#include "extending/write-a-format.inc"
#include "extending/write-a-sink.inc"
#include "extending/write-a-source.inc"
// These use them.
#include "extending/extending-tine.inc"
#include "extending/keep-aggregates-in-your-own-store.inc"

/// Runs the program of docs/extending.md in a directory of its own.
class OwnConnectors : public testing::Test {
 protected:
  OwnConnectors() { fs::current_path(scratch_ / "."); }
  ~OwnConnectors() override { fs::current_path(before_); }

  static int run(const std::string& source, const std::string& more = "") {
    std::istringstream command("rooms run --data rooms.tine --until-caught-up --source readings=" +
                               source + " --sink warm=batches:out " + more);
    tine::test::Words words(std::istream_iterator<std::string>(command), {});
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    return main(static_cast<int>(argv.size()), argv.data());
  }

  static std::string written() { return tine::test::output_of({"/bin/sh", "-c", "cat out/*/*"}); }

 private:
  fs::path before_ = fs::current_path();
  tine::test::Scratch scratch_;
};

TEST_F(OwnConnectors, GoOnWhereTheyStopped) {
  ASSERT_EQ(run("demo:4"), 0);
  EXPECT_EQ(written(), "room-1=21\nroom-0=22\nroom-1=23\n");
  ASSERT_EQ(run("demo:5"), 0);
  EXPECT_EQ(written(), "room-1=21\nroom-0=22\nroom-1=23\nroom-0=24\n");
}

TEST_F(OwnConnectors, StopAtLostInputUntilThatIsAccepted) {
  ASSERT_EQ(run("demo:4"), 0);
  EXPECT_EQ(run("demo:2"), 1);
  EXPECT_EQ(run("demo:2", "--accept-loss readings"), 0);
}

TEST_F(OwnConnectors, TheSinkFindsItsCursor) {
  const fs::path folder = "out/uuid-warm-0";
  fs::create_directories(folder);
  for (const char* name : {"900", "1000", ".draft-1"}) tine::test::append_file(folder / name, "");
  EXPECT_EQ(BatchSink("out", {.name = "warm", .job_uuid = "uuid"}).open(), 1000U);
  EXPECT_EQ(BatchSink("out", {.name = "warm", .job_uuid = "uuid", .slot = 1}).open(), std::nullopt);
}

TEST(Snippets, AFormatOfOnesOwnRejectsWhatItCannotRead) {
  tine::TestDriver job(build, {.dead_letters = true});
  for (const char* text : {"hall=25", "hall", "hall=", "hall=2x"}) job.push("readings", text);
  job.commit();
  EXPECT_THAT(job.sink("warm"), ElementsAre("hall=25"));
  EXPECT_EQ(job.dead_letters().size(), 3U);
}

TEST(Snippets, AStoreOfOnesOwnCountsEachReadingOnce) {
  const Totals totals;
  tine::TestDriver job([&](tine::Topology& topology) { count_readings(topology, totals); });
  for (const char* text : {"hall=25", "hall=26"}) {
    job.push("readings", text);
    job.commit();
    job.restart();
  }
  EXPECT_EQ(totals.rows->at("hall").state, 2);
}

TEST(Snippets, ATypeWithACodecIsStored) {
  using Flags = std::bitset<8>;
  tine::TestDriver job([](tine::Topology& topology) {
    topology.source("readings", ReadingFormat())
        .group_by(&Reading::room)
        .to_table("flags", [](const Reading& reading) { return Flags(reading.celsius); });
  });
  job.push("readings", "hall=5");
  job.commit();
  EXPECT_EQ((job.table<std::string, Flags>("flags").at("hall")), Flags("101"));
}

}  // namespace own

TEST(Snippets, TheClientReadsItsOwnWrite) {
  const tine::test::Scratch scratch;
  tine::test::Process running({"word-count", "run", "--data", scratch / "data", "--listen=0",
                               "--source=sentences=file:" TINE_SOURCE_DIR
                               "/examples/word-count/sentences.txt"});
  const std::string address = running.await("listening for queries on ");
#include "queries/from-a-program.inc"
  EXPECT_THAT(reply.rows, ElementsAre("4", "2"));
}
