// The jobs that the tests run, in one executable. `--param job=NAME` picks one.
#include <array>
#include <cstdio>
#include <filesystem>
#include <thread>
#include <tine/tine.hpp>

namespace {

struct Row {
  std::int64_t id;
  std::string key;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Row, (), (id, key, text))

struct Transfer {
  std::string from;
  std::string to;
  std::int64_t amount;
};
BOOST_DESCRIBE_STRUCT(Transfer, (), (from, to, amount))

struct Posting {
  std::string account;
  std::int64_t amount;
};
BOOST_DESCRIBE_STRUCT(Posting, (), (account, amount))

void wait_for(const std::string& file) {
  std::fprintf(stderr, "waiting for %s\n", file.c_str());
  while (!std::filesystem::exists(file)) std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

/// Misbehaves as the row's text asks. "wait:FILE" and "retry:FILE" last until that file exists.
Row obey(Row row) {
  const std::string_view text = row.text;
  const auto file = [&] { return row.text.substr(text.find(':') + 1); };
  if (text == "throw") throw std::runtime_error("told to throw");
  if (text == "rant") throw std::runtime_error(std::string(100'000, '!'));
  if (text.starts_with("wait:")) wait_for(file());
  if (text.starts_with("retry:") && !std::filesystem::exists(file())) {
    throw tine::Retry("the gate is shut");
  }
  if (text == "garble") row.text = "\xff";
  return row;
}

void rows(tine::Topology& topology) {
  const auto in = topology.source("in", tine::json<Row>());
  in.group_by(&Row::key).persistent_aggregate("seen", tine::count());
  in.map(obey).partition_by(&Row::key).sink("out", tine::json(), &Row::key);
}

/// `rows` without its sink.
void silent(tine::Topology& topology) {
  topology.source("in", tine::json<Row>())
      .group_by(&Row::key)
      .persistent_aggregate("seen", tine::count());
}

/// The next version of `rows`. It counts in tens what that has seen, by the last letter of its key.
/// A stored key misbehaves as a row's text does.
void migrated(tine::Topology& topology) {
  rows(topology);
  topology.migrate("seen", "by-last-letter")
      .key([](const std::string& key) { return obey({.text = key}).text.substr(key.size() - 1); })
      .value([](std::int64_t count) { return 10 * count; });
}

void texts(tine::Topology& topology) {
  topology.source("in", tine::json<Row>()).map(&Row::text).sink("out", tine::text());
}

void bank(tine::Topology& topology) {
  topology.source("in", tine::json<Transfer>())
      .flat_map([](const Transfer& moved) {
        return std::array{Posting{moved.from, -moved.amount}, Posting{moved.to, moved.amount}};
      })
      .group_by(&Posting::account)
      .persistent_aggregate("balances", tine::sum(&Posting::amount));
}

/// States with keys and values of several types.
void shapes(tine::Topology& topology) {
  const auto in = topology.source("in", tine::json<Row>());
  in.persistent_aggregate("total", tine::sum(&Row::id));
  in.group_by(&Row::id).persistent_aggregate("by-id", tine::count());
  in.group_by([](const Row& row) {
      return std::pair(row.key, row.id);
    }).persistent_aggregate("pairs", tine::count());
  const auto latest = in.group_by(&Row::key).persistent_aggregate("latest", tine::last());
  topology.drpc("ids-of")
      .flat_map(tine::split_words)
      .state_query(latest)
      .aggregate(tine::sum([](const auto& found) { return found.value ? found.value->id : 0; }));
  const auto large = [](std::string_view /*word*/) { return std::string(20'000, 'x'); };
  topology.drpc("large").flat_map(tine::split_words).map(large);
  topology.drpc("moved").flat_map(tine::split_words).map(large).global();
  const auto padded = [=](std::string_view word) { return std::string(word) + large(word); };
  topology.drpc("distinct")
      .flat_map(tine::split_words)
      .map(padded)
      .aggregate(tine::distinct_count());
  topology.drpc("grouped")
      .flat_map(tine::split_words)
      .map(padded)
      .group_by()
      .partition_aggregate(tine::count());
}

/// Counts two sources apart in windows of 10 s. A row's id is its time.
void idle(tine::Topology& topology) {
  using namespace std::chrono_literals;
  for (const std::string name : {"in", "control"}) {
    topology.source(name, tine::json<Row>())
        .event_time([](const Row& row) { return tine::Time(tine::Duration(row.id)); }, {.idle = 1s})
        .window(tine::tumbling(10s))
        .aggregate(name + "-windows", tine::count())
        .map([name](const auto& window) { return name + " " + std::to_string(window.value); })
        .sink(name + "-counts", tine::text());
  }
}

/// Counts how many rows of "in" find their id in the table, and how many do not.
void lookups(tine::Topology& topology) {
  const auto table =
      topology.source("table", tine::json<Row>()).group_by(&Row::id).to_table("table", &Row::key);
  topology.source("in", tine::json<Row>())
      .state_query(table, &Row::id)
      .group_by([](const auto& found) { return std::string(found.value ? "found" : "missed"); })
      .persistent_aggregate("outcomes", tine::count());
}

/// Gives each row's id when its window closes, and then how many did. A row's text is its time.
void layers(tine::Topology& topology) {
  using namespace std::chrono_literals;
  const auto ids = topology.source("in", tine::json<Row>())
                       .event_time([](const Row& row) {
                         return tine::Time(tine::Duration(std::stoll(row.text)));
                       })
                       .group_by(&Row::id)
                       .window(tine::tumbling(1s))
                       .aggregate("ids", tine::count())
                       .map([](const auto& window) { return window.key; });
  ids.sink("ids", tine::json());
  ids.window(tine::tumbling(1s))
      .aggregate("closed", tine::count())
      .group_by([](const auto& window) { return std::to_string(window.value); })
      .persistent_aggregate("sizes", tine::count());
}

void build(tine::Topology& topology) {
  const std::map<std::string, void (*)(tine::Topology&)> jobs{
      {"rows", rows},   {"migrated", migrated}, {"silent", silent},
      {"texts", texts}, {"bank", bank},         {"shapes", shapes},
      {"idle", idle},   {"lookups", lookups},   {"layers", layers}};
  jobs.at(topology.param<std::string>("job"))(topology);
}

}  // namespace

int main(int argc, char** argv) {
  tine::Connectors connectors;
  connectors.sources["stuck"] = [](const std::string& address, const tine::SourceOptions&) {
    wait_for(address);
    return nullptr;
  };
  return tine::run("test-job", build, argc, argv, connectors);
}
