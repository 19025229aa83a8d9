// Includes each C++ block of the manual where its page says that it belongs, and runs it.
#include <gmock/gmock.h>
#include <google/protobuf/wrappers.pb.h>

#include <cmath>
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
#include "api/the-api.inc"
// These use that type.
#include "api/aggregate-2.inc"
#include "api/join-with-what-was-valid-then.inc"
#include "api/keep-state-and-timers-for-each-key.inc"

void build(tine::Topology& topology) {
  // clang-format off
#include "api/read-and-write.inc"
#include "api/aggregate.inc"
#include "api/keep-look-up-and-join-tables.inc"
#include "api/aggregate-in-windows.inc"
#include "api/aggregate-in-windows-2.inc"
#include "api/drop-duplicates.inc"
#include "api/join-two-streams.inc"
#include "api/join-with-what-was-valid-then-2.inc"
#include "api/keep-state-and-timers-for-each-key-2.inc"
#include "api/answer-calls-drpc.inc"
  // clang-format on
  {
#include "api/measure.inc"
  } bids.persistent_aggregate("longest", Longest());
}

TEST(Snippets, TheApiPageIsOneJob) {
#include "api/test-a-job.inc"

  job.advance_watermark("bids", tine::Time(1h));
  EXPECT_EQ(job.sink_records("large").at(0).key, "b1");
  EXPECT_THAT(job.sink("spend-so-far"), ElementsAre(R"({"key":1,"value":50})"));
  EXPECT_THAT((job.table<std::string, Int>("leading")), ElementsAre(Pair("b1", 1)));
  EXPECT_EQ(job.sink("busy-auctions").size(), 10U);
  EXPECT_THAT(job.sink("answered"), ElementsAre(testing::EndsWith(R"("right":null})")));
  EXPECT_EQ(job.sink<Bid>("sold").at(0).price, 50);
  EXPECT_EQ((job.table<std::monostate, std::size_t>("longest").at({})), 2U);
  EXPECT_EQ(tine::Gauge("latest_price").value(), 50);
}

TEST(Snippets, ABidIsChargedOnceAtTheFeeOfItsTime) {
  tine::TestDriver job(build);
  job.push("fees", Fee{1, tine::Decimal("0.025"), tine::Time(1s)});
  job.push("fees", Fee{1, tine::Decimal("0.5"), tine::Time(9s)});
  for (const char* bidder : {"b1", "b2", "b2"})
    job.push("bids", Bid{1, bidder, 50, tine::Time(5s)});
  job.close_windows();
  EXPECT_THAT(job.sink("charged"), ElementsAre(R"("1.25")"));
  EXPECT_THAT(
      job.sink("keenest"),
      ElementsAre(testing::HasSubstr(R"([{"key":"b2","value":2},{"key":"b1","value":1}])")));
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

namespace own {

std::string opened;

struct RedisSink : tine::Sink {
  RedisSink(std::string given, const tine::SinkOptions& /*options*/) : address(std::move(given)) {}
  std::optional<tine::TxId> open() override {
    opened = address;
    return std::nullopt;
  }
  void write(std::span<const tine::OutputBatch* const> /*batches*/) override {}

  std::string address;
};

void build(tine::Topology& topology) { topology.source("in").sink("out", tine::text()); }

#include "sources-and-sinks/your-own.inc"

TEST(Snippets, ASchemeOfOnesOwnIsGivenItsAddress) {
  const tine::test::Scratch scratch;
  tine::test::Words words{"job",
                          "run",
                          "--data",
                          scratch / "data",
                          "--until-caught-up",
                          "--sink=out=redis:0",
                          "--source=in=file:" TINE_SOURCE_DIR "/README.md"};
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  EXPECT_EQ(main(static_cast<int>(argv.size()), argv.data()), 0);
  EXPECT_EQ(opened, "redis:0");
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
