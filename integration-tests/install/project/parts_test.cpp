// The parts of Tine that a word count does not link.

#include <gtest/gtest.h>

#include <tine/storm.hpp>
#include <tine/test_driver.hpp>
#include <tine/tine.hpp>

#include "orders.pb.h"

namespace {

using Totals = std::map<std::string, std::int64_t>;

struct Tally : tine::storm::Bolt {
  tine::storm::State<std::string, std::int64_t> totals;

  void prepare(tine::storm::Task& task, tine::storm::Collector& /*out*/) override {
    totals = task.state<std::string, std::int64_t>("totals");
  }
  void execute(const tine::storm::Tuple& input, tine::storm::Collector& out) override {
    const std::string& word = input["value"].as_string();
    totals.put(word, totals.get(word).value_or(0) + 1);
    out.ack(input);
  }
};

TEST(Outside, ABoltKeepsState) {
  tine::TestDriver job([](tine::Topology& topology) {
    tine::storm::TopologyBuilder builder({.delivery = tine::storm::Delivery::exactly_once});
    builder.set_source("words");
    builder.set_bolt<Tally>("tally")
        .fields_grouping("words", {"value"})
        .keeps<std::string, std::int64_t>("totals");
    builder.build(topology);
  });
  for (const char* word : {"a", "b", "a"}) job.push("words", word);
  job.commit();
  EXPECT_EQ((job.table<std::string, std::int64_t>("totals")), (Totals{{"a", 2}, {"b", 1}}));
}

TEST(Outside, AJobReadsProtobuf) {
  tine::TestDriver job([](tine::Topology& topology) {
    topology.source("orders", tine::protobuf<shop::Order>())
        .map([](const shop::Order& order) { return order.buyer(); })
        .sink("buyers", tine::text());
  });
  shop::Order order;
  order.set_id(7);
  order.set_buyer("b1");
  job.push("orders", order.SerializeAsString());
  job.commit();
  EXPECT_EQ(job.sink("buyers"), std::vector<std::string>{"b1"});
}

}  // namespace
