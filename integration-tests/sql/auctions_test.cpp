// The queries of data/nexmark.sql and data/time.sql, over auctions that come out of order.
#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "sql_job.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;

struct Twins {
  std::string name;
  std::string query;
  /// If it has one, its rows are given once each, when time has passed.
  std::optional<std::string> model;
};

/// Each begins with a comment, "-- name: title", after an empty line.
std::vector<Twins> twins_in(const std::string& file) {
  Lines parts;
  boost::iter_split(parts, data_file(file), boost::first_finder("\n\n-- "));
  std::vector<Twins> all;
  for (const std::string& part : std::span(parts).subspan(1)) {
    const std::size_t start = part.find('\n');
    const std::size_t end = part.find(';');
    Twins& twins =
        all.emplace_back(Twins{part.substr(0, part.find(':')), part.substr(start, end - start)});
    if (const std::size_t model = part.find("-- model:\n"); model != std::string::npos)
      twins.model = part.substr(model);
    if (part.find("-- model: the same") != std::string::npos) twins.model = twins.query;
  }
  return all;
}

class Auctions : public testing::TestWithParam<int> {
 protected:
  /// Two minutes before the day on which Berlin's clocks go forward.
  static constexpr Time kStart = std::chrono::sys_days(2025y / 3 / 29) + 22h + 58min;

  void run(const std::vector<Twins>& all) {
    std::string script = data_file("nexmark.sql");
    script.resize(script.find("\n\n-- "));
    model_.run("SET TIME ZONE 'UTC'");
    model_.run("CREATE TABLE person (id bigint, name text, city text, state text, at timestamptz)");
    model_.run(
        "CREATE TABLE auction (id bigint, item text, reserve bigint, seller bigint, category "
        "bigint, expires timestamptz, at timestamptz)");
    model_.run(
        "CREATE TABLE bid (auction bigint, bidder bigint, price bigint, channel text, url text, "
        "extra text, at timestamptz, arrived timestamptz)");
    model_.run("CREATE TABLE side_input (key bigint, value text)");
    for (const Twins& twins : all) {
      script += fmt::format("\nCREATE MATERIALIZED VIEW {} AS {};", twins.name, twins.query);
      // With no key, it is refused if its rows are updated.
      if (twins.model)
        script += fmt::format("\nCREATE SINK {}_out AS {};", twins.name, twins.query);
      model_.run(
          fmt::format("CREATE VIEW {} AS {}", twins.name, twins.model.value_or(twins.query)));
    }
    SqlJob job(script, {.threads = 2, .partitions = {{"bid", 3}}, .clock = clock_});
    for (int key = 0; key < 8; ++key)
      send(job, "side_input", fmt::format(R"({{"key":{0},"value":"side {0}"}})", key));
    job.commit();
    for (int batch = 0; batch < 8; ++batch) {
      for (int events = 0; events < 150; ++events) send_event(job);
      if (dice_.one_in(3)) job.fail_next_batch();
      job.advance_clock(7s);
      clock_ += 7s;
      if (dice_.one_in(2)) job.restart(1 + dice_.below(3));
      for (const Twins& twins : all) {
        if (!twins.model) compare(job, twins);
        if (twins.model && batch == 7) {
          EXPECT_THAT(job.sink(twins.name + "_out"), testing::Not(testing::IsEmpty()))
              << twins.name;
        }
      }
    }
    job.advance_clock(10s);
    job.close_windows();
    for (const Twins& twins : all) {
      const std::size_t rows = compare(job, twins);
      EXPECT_GT(rows, 0U) << twins.name;
      if (twins.model) {
        EXPECT_EQ(job.sink(twins.name + "_out").size(), rows) << twins.name;
      }
    }
  }

 private:
  std::size_t compare(const SqlJob& job, const Twins& twins) {
    const std::string query =
        model_
            .run(fmt::format("SELECT 'SELECT ' || string_agg(quote_ident(attname) "
                             "|| '::text', ', ' ORDER BY attnum) || ' FROM {0}' "
                             "FROM pg_attribute WHERE attrelid = '{0}'::regclass",
                             twins.name))
            .at(0);
    const Lines right = sorted(model_.run(query));
    EXPECT_EQ(sorted(job.select(query)), right) << twins.name;
    return right.size();
  }

  void send(SqlJob& job, const std::string& table, const std::string& json) {
    job.push(table, json, table == "bid" ? dice_.below(3) : 0);
    model_.run(fmt::format("INSERT INTO {0} SELECT * FROM json_populate_record(NULL::{0}, '{1}')",
                           table, json));
  }

  /// No two have the same time, and none is more than 3 s behind.
  void send_event(SqlJob& job) {
    const Time at = kStart + ++events_ * 200ms - dice_.below(2) * 2'900ms - dice_.below(2) * 50ms;
    const std::string time = fmt::format(R"("at":"{}")", detail::time_text(at));
    const auto recent = [&](int latest) { return std::max(latest + 1 - dice_.below(8), 0); };
    if (events_ % 25 == 1) {
      ++people_;
      send(job, "person",
           fmt::format(R"({{"id":{0},"name":"p{0}","city":"c{1}","state":"{2}",{3}}})", people_,
                       people_ % 5, dice_.word({"OR", "ID", "CA", "WA"}), time));
    } else if (events_ % 6 == 0) {
      ++auctions_;
      const int seller = dice_.one_in(3) ? 1 : recent(people_);
      const int category = 10 + dice_.below(3);
      send(
          job, "auction",
          fmt::format(
              R"({{"id":{0},"item":"i{0}","reserve":{1},"seller":{2},"category":{3},"expires":"{4}",{5}}})",
              auctions_, auctions_ * 37 % 5000, seller, category,
              detail::time_text(at + 1s * (1 + auctions_ % 20)), time));
    } else {
      const int auction = dice_.one_in(8) ? 2 : recent(auctions_);
      const int bidder = dice_.one_in(8) ? dice_.below(people_) : recent(people_);
      const int price = 50 * dice_.below(200);
      const std::string channel = dice_.word({"Apple", "Google", "other"});
      send(
          job, "bid",
          fmt::format(
              R"({{"auction":{},"bidder":{},"price":{},"channel":"{}","url":"https://example.com/a{}/b/c/item?q=1{}","extra":"{}","arrived":"{}",{}}})",
              auction, bidder, price, channel, events_ % 7,
              events_ % 2 == 0 ? "&channel_id=77" : "", std::string(events_ % 4, 'c') + "x",
              detail::time_text(clock_), time));
    }
  }

  Postgres model_;
  Dice dice_{static_cast<std::uint64_t>(GetParam())};
  Time clock_ = kStart + 1h;
  int events_ = 0;
  int people_ = 0;
  int auctions_ = 0;
};

TEST_P(Auctions, NexmarkEqualsItsModel) {
  const std::vector<Twins> queries = twins_in("nexmark.sql");
  ASSERT_EQ(queries.size(), 23U);
  run(queries);
}

TEST_P(Auctions, WindowsAndJoinsInTimeEqualTheirModels) { run(twins_in("time.sql")); }

INSTANTIATE_TEST_SUITE_P(Seeds, Auctions, testing::Values(1, 2));

}  // namespace
}  // namespace tine::test
