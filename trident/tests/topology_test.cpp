// DRPC functions, parameters, and the mistakes that are found while a job is built.
#include "support.hpp"

namespace tine::test {
namespace {

/// Each line is a name, and then those that it points to.
void graph_job(Topology& topology) {
  const auto words_of = [](std::string_view line) {
    Texts words;
    for (const std::string_view word : split_words(line)) words.emplace_back(word);
    return words;
  };
  const auto edges = topology.source("lines")
                         .map(words_of)
                         .group_by([](const Texts& words) { return words.front(); })
                         .to_table("edges", [](const Texts& words) {
                           return Texts(words.begin() + 1, words.end());
                         });
  const auto targets = [](const Found<std::string, Texts>& found) {
    return found.value.value_or(Texts());
  };
  topology.drpc("reach")
      .state_query(edges)
      .flat_map(targets)
      .state_query(edges)
      .flat_map(targets)
      .distinct()
      .aggregate(count());
  topology.drpc("names").state_scan(edges).map([](const auto& row) { return row.second.key; });
  topology.drpc("endless").flat_map([](const std::string&) { return std::views::iota(Int{0}); });
  topology.drpc("slow").flat_map(split_words).peek([](std::string_view) {
    std::this_thread::sleep_for(5ms);
  });
  topology.drpc("number").map([](const std::string& text) { return std::stoi(text); });
}

TEST(Drpc, ChainsLookUpsAtOneCommittedTxid) {
  QueriedJob job(graph_job);
  job.commit({"url ann bob nobody", "ann x y", "bob y z"});
  const detail::QueryReply reply = job.queries().call("reach", "url", 100, {});
  EXPECT_THAT(reply.rows, ElementsAre("3"));
  EXPECT_EQ(reply.txid, 1U);
  EXPECT_THAT(job.queries().call("reach", "unknown", 100, {}).rows, ElementsAre("0"));
  EXPECT_THAT(job.queries().call("names", "", 100, {}).rows,
              UnorderedElementsAre("\"url\"", "\"ann\"", "\"bob\""));
}

TEST(Drpc, SeesOnlyWhatHasCommitted) {
  TestDriver driver(graph_job, {.threads = 3});
  for (const char* line : {"url ann", "ann x y"}) driver.push("lines", line);
  EXPECT_THAT(driver.call("reach", "url"), ElementsAre("0"));
  driver.commit();
  EXPECT_THAT(driver.call("reach", "url"), ElementsAre("2"));
}

TEST(Drpc, TheRowLimitAppliesToEveryStep) {
  QueriedJob job(graph_job);
  job.commit({"url ann bob", "ann x y", "bob y z"});
  EXPECT_THAT(job.queries().call("reach", "url", 4, {}).rows, ElementsAre("3"));
  EXPECT_THAT(error_of([&] { job.queries().call("reach", "url", 3, {}); }),
              HasSubstr("more rows than the limit of 3"));
  EXPECT_THAT(error_of([&] { job.queries().call("endless", "", 1000, {}); }),
              HasSubstr("more rows than the limit of 1000"));
}

TEST(Drpc, ACallThatPassesItsDeadlineOrThrowsFailsAlone) {
  QueriedJob job(graph_job);
  std::string words;
  for (int word = 0; word < 100'000; ++word) words += "w ";
  EXPECT_THAT(error_of([&] { job.queries().call("slow", words, 100'000, {.timeout = 20ms}); }),
              HasSubstr("its deadline passed in"));
  EXPECT_THAT(error_of([&] { job.queries().call("number", "x", 10, {}); }),
              HasSubstr("\"number\" failed: map (topology_test.cpp:"));
  EXPECT_THAT(job.queries().call("number", "7", 10, {}).rows, ElementsAre("7"));
}

/// The error of a job that does this with its stream of events.
std::string refusal(const std::function<void(Stream<Event>)>& use, bool timed = false) {
  return build_error(
      [&](Topology& topology) { use(timed ? timed_events(topology) : events(topology)); });
}

void count_by_key(Stream<Event> in) { in.group_by(&Event::key).persistent_aggregate("t", count()); }

void count_in_windows(Stream<Event> in, TimeWindows windows = tumbling(1s)) {
  in.group_by(&Event::key).window(windows).aggregate("w", count());
}

TEST(Drpc, CannotWriteOrMixWithAStream) {
  const auto in_function = [](const std::function<void(Stream<Event>, Stream<Event>)>& use) {
    return build_error([&](Topology& topology) {
      use(topology.drpc("f").map([](const std::string& key) { return Event{key}; }),
          events(topology));
    });
  };
  EXPECT_THAT(in_function([](auto call, auto) { count_by_key(call); }),
              HasSubstr("only reads state, so it cannot use the table \"t\""));
  EXPECT_THAT(in_function([](auto call, auto) { call.sink("out", json()); }),
              HasSubstr("cannot use a sink"));
  EXPECT_THAT(in_function([](auto call, auto) { count_in_windows(call); }),
              HasSubstr("only reads state"));
  EXPECT_THAT(in_function([](auto call, auto in) { call.merge(in); }),
              HasSubstr("mixes a DRPC request with another stream"));
  EXPECT_THAT(in_function([](auto call, auto) { call.map([](const Event& e) { return &e; }); }),
              HasSubstr("no JSON form"));
}

TEST(Building, RefusesWhatNeedsEventTimeWithoutIt) {
  const auto needs_it = HasSubstr("has no event time");
  EXPECT_THAT(refusal([](auto in) { count_in_windows(in); }),
              testing::AllOf(needs_it, HasSubstr("window \"w\" (topology_test.cpp:")));
  EXPECT_THAT(refusal([](auto in) { count_in_windows(in.max_by(&Event::n)); }, true), needs_it);
  EXPECT_THAT(build_error([](Topology& topology) {
                count_in_windows(timed_events(topology).merge(events(topology, "untimed")));
              }),
              needs_it);
  EXPECT_THAT(refusal([](auto in) { in.shuffle().event_time(&Event::at); }),
              HasSubstr("before any shuffle"));
  EXPECT_THAT(refusal([](auto in) { in.max_by(&Event::n).event_time(&Event::at); }),
              HasSubstr("or aggregate"));
  EXPECT_THAT(refusal([](auto in) { in.event_time(&Event::at); }, true),
              HasSubstr("already has its event time"));
}

TEST(Building, RefusesOptionsThatMakeNoSense) {
  for (const TimeWindows windows : {tumbling(0s), sliding(1s, 2s), sliding(1s, -1s)}) {
    EXPECT_THAT(refusal([&](auto in) { count_in_windows(in, windows); }, true),
                HasSubstr("the slide must be"));
  }
  EXPECT_THAT(refusal([](auto in) { count_in_windows(in, tumbling(1s, {.grace = -1s})); }, true),
              HasSubstr("grace must be"));
  EXPECT_THAT(refusal([](auto in) { in.event_time(&Event::at, {.lag = -1s}); }),
              HasSubstr("cannot be negative"));
  EXPECT_THAT(refusal([](auto in) { in.parallelism_hint(0); }), HasSubstr("at least 1"));
  EXPECT_THAT(refusal([](auto in) { in.async_map(&Event::n, {.in_flight = 0}); }),
              HasSubstr("in_flight must be"));
  const auto table_with = [](TableOptions options) {
    return refusal([&](Stream<Event> in) {
      in.state_scan(in.group_by(&Event::key).persistent_aggregate("t", count(), options),
                    &Event::key);
    });
  };
  EXPECT_THAT(table_with({.ttl = 0s}), HasSubstr("ttl must be above zero"));
  EXPECT_THAT(table_with({.shard_fields = 1}), HasSubstr("needs a tuple or struct key"));
  EXPECT_THAT(table_with({}), HasSubstr("needs shard_fields"));
}

TEST(Building, RefusesNamesThatClashOrAreNotPlain) {
  EXPECT_THAT(refusal([](auto in) {
                count_by_key(in);
                count_by_key(in);
              }),
              HasSubstr("two states named \"t\""));
  EXPECT_THAT(refusal([](auto in) { in.sink("a b", json()); }), HasSubstr("letters, digits"));
}

TEST(Params, AreReadByTypeAndChecked) {
  std::string read;
  const auto with = [&](const std::map<std::string, std::string>& params) {
    const auto build = [&](Topology& topology) {
      read = json_of(
          std::tuple{topology.param<std::string>("name"), topology.param<std::int16_t>("size", 5),
                     topology.param<double>("rate", 0.5), topology.param<bool>("on", false),
                     topology.param<Duration>("gap", 1s).count(),
                     topology.param<Time>("since", ms(0)).time_since_epoch().count()});
    };
    const std::string error = error_of([&] { detail::build_plan("test", build, params); });
    return error == "no error" ? read : error;
  };
  EXPECT_EQ(with({{"name", "a"}}), R"(["a",5,0.5,false,1000,0])");
  EXPECT_EQ(with({{"name", ""},
                  {"size", "-32768"},
                  {"rate", "2.5"},
                  {"on", "True"},
                  {"gap", "2m"},
                  {"since", "1970-01-01T00:00:01Z"}}),
            R"(["",-32768,2.5,true,120000,1000])");
  EXPECT_THAT(with({}), HasSubstr("needs --param name=TEXT"));
  EXPECT_THAT(with({{"name", "a"}, {"sise", "1"}}), HasSubstr("gap, name, on, rate, since, size"));
  for (const auto& [name, text] : std::vector<std::pair<std::string, std::string>>{
           {"size", "32768"}, {"size", "1.5"}, {"rate", "nan"}, {"on", "maybe"}, {"gap", "soon"}}) {
    EXPECT_THAT(with({{"name", "a"}, {name, text}}), HasSubstr("--param " + name + ": "));
  }
}

TEST(Params, MayBeAnyDuration) {
  const auto read = [](auto otherwise, const std::map<std::string, std::string>& params) {
    const auto build = [&](Topology& topology) {
      otherwise = topology.param<decltype(otherwise)>("gap", otherwise);
    };
    detail::build_plan("test", build, params);
    return otherwise;
  };
  EXPECT_EQ(read(5s, {}), 5s);
  EXPECT_EQ(read(5s, {{"gap", "2m"}}), 120s);
  EXPECT_EQ(read(5us, {}), 5us);
  EXPECT_EQ(read(5us, {{"gap", "3ms"}}), 3000us);
  EXPECT_EQ(read(0.5s, {{"gap", "1500ms"}}), 1.5s);
  EXPECT_THAT(error_of([&] {
                read(1h, {{"gap", "90m"}});
              }),
              HasSubstr("--param gap: expected a multiple of 1h"));
}

}  // namespace
}  // namespace tine::test
