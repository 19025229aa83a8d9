// Runs each example on its sample data. The expected results follow from that data.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <csignal>
#include <set>

#include "process.hpp"

namespace tine::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// Epoch milliseconds, so many seconds after 2025-03-03T09:00:00Z.
std::int64_t at(std::int64_t seconds) { return (1'740'992'400 + seconds) * 1000; }

class Example : public testing::Test {
 protected:
  /// Binds a copy of each sample file to the source of its name.
  void use(const std::string& example) {
    command_ = {example, "run", "--data", scratch / "data", "--threads", "2"};
    const auto folder = std::filesystem::path(TINE_SOURCE_DIR) / "examples" / example;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      const std::filesystem::path& file = entry.path();
      if (file.extension() == ".cpp") continue;
      const std::string name = file.stem();
      copy_file(file, scratch / name);
      command_ = command_ + Words{"--source", name + "=file:" + (scratch / name).string()};
    }
  }

  /// Runs to the end of the input, and returns the lines on stdout.
  Words catch_up(const Words& flags = {}) const {
    return lines_of(output_of(command_ + flags + Words{"--until-caught-up"}));
  }

  Words dump(const std::string& state) const {
    return lines_of(output_of({"tine", "dump", "--data", scratch / "data", state}));
  }

  /// Runs the job, and returns the rows of a call with each of the arguments.
  Words call(const std::string& function, const Words& arguments, const Words& flags = {}) const {
    Process job(command_ + flags + Words{"--listen", "0"});
    const std::string address = job.await("listening for queries on ");
    Words rows;
    for (const std::string& given : arguments) {
      const std::string reply = output_of({"tine", "call", "--connect", address, function, given});
      rows.push_back(reply.substr(reply.find('['), reply.rfind(']') + 1 - reply.find('[')));
    }
    EXPECT_EQ(job.end(SIGTERM).code, 0);
    return rows;
  }

  Scratch scratch;

 private:
  Words command_;
};

TEST_F(Example, WordCount) {
  use("word-count");
  catch_up();
  EXPECT_THAT(dump("counts"),
              ElementsAre(R"({"key":"The","value":1})", R"({"key":"cat","value":2})",
                          R"({"key":"dog","value":1})", R"({"key":"end","value":1})",
                          R"({"key":"mat","value":1})", R"({"key":"on","value":2})",
                          R"({"key":"sat","value":2})", R"({"key":"the","value":4})"));
  EXPECT_THAT(call("words", {"the cat bird", "dog dog", "bird"}), ElementsAre("[6]", "[2]", "[0]"));
}

TEST_F(Example, Spend) {
  use("spend");
  catch_up();
  EXPECT_THAT(dump("spend"),
              ElementsAre(R"({"key":"b1","value":420})", R"({"key":"b2","value":150})",
                          R"({"key":"b3","value":300})"));
}

TEST_F(Example, Relay) {
  use("relay");
  EXPECT_THAT(catch_up({"--sink", "large=stdout:"}),
              ElementsAre(R"({"auction":1,"bidder":"b2","price":5000})",
                          R"({"auction":2,"bidder":"b3","price":7500})"));
  EXPECT_THAT(catch_up({"--sink", "large=stdout:"}), IsEmpty());
}

TEST_F(Example, HotItems) {
  use("hot-items");
  const auto hot = [](int end, int auction, int count) {
    return fmt::format(R"({{"end":{},"auction":{},"count":{}}})", at(end), auction, count);
  };
  const Words flags{"--sink", "hot=stdout:", "--param", "least=3"};
  // The watermark ends at 20 s.
  EXPECT_THAT(catch_up(flags), UnorderedElementsAre(hot(8, 7, 3), hot(10, 7, 3), hot(20, 8, 3)));
  EXPECT_THAT(catch_up(flags + Words{"--close-windows"}), ElementsAre(hot(22, 8, 4)));
}

TEST_F(Example, Auctions) {
  use("auctions");
  const auto busy = [](int auction, int start, int bids) {
    return fmt::format(R"({{"key":{},"start":{},"end":{},"value":{},"is_final":true}})", auction,
                       at(start), at(start + 60), bids);
  };
  const Words sink{"--sink", "busy-auctions=stdout:"};
  EXPECT_THAT(catch_up(sink + Words{"--close-windows"}),
              UnorderedElementsAre(busy(1, 0, 3), busy(2, 60, 2)));
  EXPECT_THAT(call("total-spend", {"b1", "b2 b3 b4"}, sink), ElementsAre("[420]", "[850]"));
}

TEST_F(Example, Reach) {
  use("reach");
  catch_up();
  // u1 and u2 tweeted the first, and share a follower. Nobody follows u9, who tweeted the third.
  EXPECT_THAT(call("reach", {"example.com/a", "example.com/ab", "example.com/c", "example.com"}),
              ElementsAre("[4]", "[1]", "[0]", "[0]"));
}

TEST_F(Example, OhlcBars) {
  use("ohlc-bars");
  const auto bar = [](const char* symbol, int start, std::array<double, 4> prices, int volume) {
    return fmt::format(R"({{"key":"{}","start":{},"end":{},"value":{{"open":{},"high":{},)"
                       R"("low":{},"close":{},"volume":{}}},"is_final":true}})",
                       symbol, at(start), at(start + 60), prices[0], prices[1], prices[2],
                       prices[3], volume);
  };
  const std::string late = scratch / "late.jsonl";
  EXPECT_THAT(
      catch_up({"--sink", "bars=stdout:", "--sink", "late=file:" + late, "--close-windows"}),
      UnorderedElementsAre(bar("AAA", 0, {10.25, 11.75, 9.5, 10.75}, 400),
                           bar("BBB", 0, {99.5, 99.5, 99.5, 99.5}, 10),
                           bar("AAA", 60, {12.5, 12.5, 12.25, 12.25}, 20)));
  EXPECT_THAT(
      lines_of(read_file(late)),
      ElementsAre(fmt::format(R"({{"at":{},"symbol":"BBB","price":1.5,"size":999}})", at(45))));
}

TEST_F(Example, FraudVelocity) {
  use("fraud-velocity");
  const auto alert = [](const char* status, int second) {
    return fmt::format(R"({{"card":"c1","status":"{}","at":{}}})", status, at(second));
  };
  // In event time, c1's fourth payment is at 40 s. Card c2's is a full minute after its first.
  EXPECT_THAT(catch_up({"--sink", "alerts=stdout:", "--close-windows"}),
              ElementsAre(alert("too fast", 40), alert("quiet", 350)));
  EXPECT_THAT(dump("cards"), IsEmpty());
}

TEST_F(Example, AdAttribution) {
  use("ad-attribution");
  // Order 2 is just within half an hour of a click, and order 3 a second beyond.
  EXPECT_THAT(catch_up({"--sink", "credits=stdout:", "--close-windows"}),
              UnorderedElementsAre(
                  R"({"order":1,"campaign":"spring"})", R"({"order":2,"campaign":"spring"})",
                  R"({"order":2,"campaign":"shoes"})", R"({"order":3,"campaign":null})",
                  R"({"order":4,"campaign":null})", R"({"order":5,"campaign":"shoes"})"));
}

TEST_F(Example, CdcRevenue) {
  use("cdc-revenue");
  const Words sink{"--sink", "changes=stdout:"};
  catch_up(sink);
  EXPECT_THAT(dump("revenue"),
              ElementsAre(R"({"key":"north","value":640})", R"({"key":"south","value":700})"));

  const auto after_customer = [&](const std::string& fields) {
    append_file(scratch / "customers", R"({"source":{"ts_ms":1740992500000},)" + fields + "}\n");
    return catch_up(sink);
  };
  EXPECT_THAT(after_customer(R"("op":"u","after":{"id":2,"region":"north"})"),
              UnorderedElementsAre(R"({"key":"north","before":640,"after":1340})",
                                   R"({"key":"south","before":700,"after":null})"));
  EXPECT_THAT(after_customer(R"("op":"c","after":{"id":4,"region":"west"})"),
              ElementsAre(R"({"key":"west","before":null,"after":3})"));
  EXPECT_THAT(after_customer(R"("op":"d","before":{"id":1})"),
              ElementsAre(R"({"key":"north","before":1340,"after":740})"));
}

// March 30 has 23 hours in Berlin: from 23:00 UTC on the day before, to 22:00.
TEST_F(Example, Shop) {
  use("shop");
  Words flags{"--close-windows"};
  for (const std::string sink : {"revenue", "delays", "best-sellers", "alerts"}) {
    flags = flags + Words{"--sink", sink + "=file:" + (scratch / sink).string()};
  }
  catch_up(flags);
  const auto output = [&](const char* sink) { return lines_of(read_file(scratch / sink)); };
  const Words revenue = output("revenue");
  EXPECT_THAT(std::set(revenue.begin(), revenue.end()),
              UnorderedElementsAre(R"({"country":"DE","day":"2025-03-29","euros":"30.00"})",
                                   R"({"country":"DE","day":"2025-03-30","euros":"30.38"})",
                                   R"({"country":"FR","day":"2025-03-30","euros":"19.90"})",
                                   R"({"country":"IT","day":"2025-03-30","euros":"30.80"})",
                                   R"({"country":"IT","day":"2025-03-31","euros":"19.90"})"));
  EXPECT_THAT(output("alerts"), UnorderedElementsAre(R"({"order":4,"country":"IT"})",
                                                     R"({"order":6,"country":"DE"})"));
  EXPECT_THAT(output("best-sellers"),
              testing::Contains(testing::HasSubstr(
                  R"([{"key":"kettle","value":2},{"key":"teapot","value":1}])")));
  EXPECT_EQ(output("delays").size(), 4U);
}

}  // namespace
}  // namespace tine::test
