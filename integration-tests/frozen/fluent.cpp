// A program that follows the first release's user docs, and the headers that they point to. If it
// no longer compiles or passes, a change has broken the API.

#include "sales.hpp"

namespace frozen {

TEST(Frozen, Transforms) {
  Int peeked = 0;
  tine::TestDriver job([&](tine::Topology& topology) {
    const tine::Stream<Int> in = numbers(topology);
    static_assert(std::same_as<tine::Stream<Int>::Value, Int>);
    in.filter([](Int n) { return n > 1; })
        .map([](Int n) { return n * 10; })
        .peek([&](Int n) { peeked += n; })
        .flat_map([](Int n) {
          return Ints{n, n + 1};
        })
        .async_map(std::negate<Int>(), {.in_flight = 2, .timeout = 60s})
        .merge(in)
        .sink("out", tine::json());
    in.each([](Int n) { return std::optional(n + 1); }).sink("pairs", tine::json());
    sales(topology).project(&Sale::amount, &Sale::shop).sink("projected", tine::json());
  });
  push_numbers(job, {1, 2});
  push_sales(job);
  EXPECT_THAT(job.sink<Int>("out"), UnorderedElementsAre(-20, -21, 1, 2));
  EXPECT_EQ(peeked, 20);
  EXPECT_THAT(job.sink("pairs"), ElementsAre("[1,2]", "[2,3]"));
  EXPECT_EQ(job.sink("projected").at(0), R"([1,"a"])");
}

TEST(Frozen, MovesBetweenThreads) {
  tine::TestDriver job(
      [](tine::Topology& topology) {
        numbers(topology)
            .shuffle()
            .partition_by(std::identity())
            .batch_global()
            .partition([](Int, std::size_t threads) { return threads - 1; })
            .parallelism_hint(1)
            .global()
            .broadcast()
            .sink("out", tine::json());
      },
      {.threads = 2});
  push_numbers(job, {1, 2});
  EXPECT_THAT(job.sink<Int>("out"), UnorderedElementsAre(1, 1, 2, 2));
}

TEST(Frozen, WithinOneBatch) {
  tine::TestDriver job([](tine::Topology& topology) {
    const auto in = numbers(topology);
    const auto same = std::identity();
    const auto write = [](const Text& name, const auto& stream) {
      stream.sink(name, tine::json());
    };
    write("count", in.aggregate(tine::count()).merge(in.partition_aggregate(tine::count())));
    write("ends", in.min_by(same).merge(in.max_by(same)));
    write("first", in.first_n(1).merge(in.first_n(1, same)));
    write("distinct", in.distinct());
    const auto sizes = [](const Ints& a, const Ints& b) {
      return Ints{std::ssize(a) + std::ssize(b)};
    };
    write("reduced", in.multi_reduce(sizes, in));

    const auto groups = in.group_by();
    write("by-key",
          groups.aggregate(tine::count()).merge(groups.partition_aggregate(tine::count())));
    write("joined",
          groups.batch_join<tine::Join::full>(in.filter([](Int n) { return n < 3; }).group_by()));
    write("keys",
          groups.multi_reduce([](Int key, const Ints& a,
                                 const Ints&) { return std::optional(key * std::ssize(a)); },
                              groups));
  });
  push_numbers(job, {3, 1, 3});
  EXPECT_THAT(job.sink<Int>("count"), ElementsAre(3, 3));
  EXPECT_THAT(job.sink<Int>("ends"), UnorderedElementsAre(1, 3));
  EXPECT_THAT(job.sink<Int>("first"), UnorderedElementsAre(3, 1));
  EXPECT_THAT(job.sink<Int>("distinct"), UnorderedElementsAre(1, 3));
  EXPECT_THAT(job.sink<Int>("reduced"), ElementsAre(6));
  const tine::Entry one{Int{1}, Int{1}};
  const tine::Entry<Int, Int> three{.key = 3, .value = 2};
  EXPECT_THAT((job.sink<tine::Entry<Int, Int>>("by-key")),
              UnorderedElementsAre(one, one, three, three));
  const Text alone = R"({"key":3,"left":3,"right":null})";
  EXPECT_THAT(job.sink("joined"),
              UnorderedElementsAre(R"({"key":1,"left":1,"right":1})", alone, alone));
  EXPECT_THAT(job.sink<Int>("keys"), UnorderedElementsAre(1, 6));
}

struct Extremes {
  Int low = 0;
  Int high = 0;
};
BOOST_DESCRIBE_STRUCT(Extremes, (), (low, high))

TEST(Frozen, BuiltInAggregators) {
  tine::TestDriver job([](tine::Topology& topology) {
    const auto in = numbers(topology);
    const auto minus = std::negate<Int>();
    in.aggregate(tine::together(tine::count(), tine::sum(), tine::mean(), tine::first(),
                                tine::last(), tine::min_by(minus), tine::max_by(minus),
                                tine::top_n(2), tine::bottom_n(1, minus), tine::distinct_count(),
                                tine::approximate_distinct_count()))
        .sink("all", tine::json());
    in.persistent_aggregate("extremes", tine::together<Extremes>(tine::min(), tine::max(minus)));
  });
  push_numbers(job, {2, 5, 1, 2});
  EXPECT_THAT(job.sink("all"), ElementsAre("[4,10,2.5,2,2,5,1,[5,2],[5],3,3]"));
  const Extremes found = job.table<std::monostate, Extremes>("extremes").at({});
  EXPECT_EQ(found.low, 1);
  EXPECT_EQ(found.high, -1);
}

struct Halves {
  using State = tine::ExactSum;
  void add(State& state, Int number) const { state.add(static_cast<double>(number) / 2); }
  void merge(State& state, const State& other) const { state.add(other); }
  void retract(State& state, Int number) const { state.remove(static_cast<double>(number) / 2); }
  double result(const State& state) const { return state.value(); }
  static constexpr std::string_view name = "halves";
};

TEST(Frozen, Tables) {
  tine::TestDriver job([](tine::Topology& topology) {
    const auto in = sales(topology);
    const auto shops = in.group_by(&Sale::shop);
    const tine::Table<Text, Int> totals =
        shops.persistent_aggregate("totals", tine::sum(&Sale::amount));
    const auto latest = shops.to_table("latest", &Sale::amount, {.ttl = 1h});
    latest.group_by([](const Text&, Int) { return Text("all"); })
        .persistent_aggregate("halves", Halves());
    totals.join("both", latest, std::plus<Int>());
    totals.join_on<tine::Join::left>(
        "with-b", latest, [](Int) { return Text("b"); },
        [](Int total, std::optional<Int> other) { return total * other.value_or(0); });
    totals.changes().sink("changes", tine::json());
    totals.new_values().sink("values", tine::json());
    in.state_query(totals, &Sale::shop)
        .merge(shops.state_query(totals))
        .sink("found", tine::json());
    in.join<tine::Join::inner>(totals, &Sale::shop).sink("joined", tine::json());

    const auto pairs = in.group_by([](const Sale& sale) {
                           return std::pair(sale.shop, sale.amount);
                         }).persistent_aggregate("pairs", tine::count(), {.shard_fields = 1});
    topology.drpc("of-shop").state_scan(pairs, std::identity()).map([](const auto& row) {
      return row.second.value;
    });
    topology.drpc("all").state_scan(totals).map([](const auto& row) { return row.second.value; });
  });
  push_sales(job);
  EXPECT_THAT((job.table<Text, Int>("both")), ElementsAre(Pair("a", 13), Pair("b", 4)));
  EXPECT_THAT((job.table<Text, Int>("with-b")), ElementsAre(Pair("a", 18), Pair("b", 4)));
  EXPECT_THAT((job.table<Text, double>("halves")), ElementsAre(Pair("all", 3.0)));
  EXPECT_THAT((job.sink<tine::Change<Text, Int>>("changes")),
              testing::Contains(tine::Change<Text, Int>{.key = "a", .before = {}, .after = 9}));
  EXPECT_THAT(job.sink("values"), testing::Contains(R"({"key":"b","value":2})"));
  const auto found = job.sink<tine::Found<Sale, Int>>("found");
  ASSERT_EQ(found.size(), 8U);
  EXPECT_EQ(found[0].value, found[0].input.shop == "a" ? 9 : 2);
  const auto joined = job.sink<tine::Joined<Text, Sale, Int>>("joined").at(0);
  EXPECT_EQ(joined.key, joined.left.shop);
  EXPECT_EQ(joined.right, joined.key == "a" ? 9 : 2);
  EXPECT_THAT(job.call<Int>("of-shop", "a"), ElementsAre(1, 2));
  EXPECT_THAT(job.call("all", ""), UnorderedElementsAre("9", "2"));
  job.advance_clock(2h);
  EXPECT_THAT((job.table<Text, Int>("latest")), IsEmpty());
}

TEST(Frozen, Windows) {
  tine::TestDriver job([](tine::Topology& topology) {
    const auto in = sales(topology);
    const auto shops =
        in.filter([](const Sale& sale) { return sale.shop == "a"; }).group_by(&Sale::shop);
    const auto count = [&](const Text& name, auto windows) {
      const auto results = shops.window(windows).aggregate(name, tine::count());
      if constexpr (requires { results.late(); }) results.late().sink("late-" + name, tine::json());
      results.map([](const auto& result) { return result.value; }).sink(name, tine::json());
      return results;
    };
    const auto ten = tine::tumbling(10s);
    const auto visits = tine::session(5s);
    const auto twos = tine::tumbling_count(2);
    count("tumbling", ten).late().sink("late", tine::json());
    count("sliding",
          tine::sliding(20s, 10s, {.grace = 0s, .updating = false, .processing_time = false}));
    count("sessions", visits);
    count("twos", twos);
    count("last-two", tine::sliding_count(2, 1));
    const auto whole = in.window(tine::tumbling(1min)).aggregate("whole", tine::count());
    whole.sink("whole", tine::json());
    whole.late().sink("late-whole", tine::json());

    const auto pairs = shops.interval_join<tine::Join::right>("pairs", shops,
                                                              {.from = 1ms, .to = 5s, .grace = 0s});
    pairs.map([](const auto& pair) { return pair.left ? pair.right.amount : 0; })
        .sink("pairs", tine::json());
    pairs.late_left().merge(pairs.late_right()).sink("late-sides", tine::json());
  });
  push_sales(job);
  job.advance_watermark("sales", second(30));
  job.close_windows();
  EXPECT_THAT(job.sink<Int>("tumbling"), ElementsAre(2, 1));
  EXPECT_THAT(job.sink<Int>("sliding"), ElementsAre(2, 3, 1));
  EXPECT_THAT(job.sink<Int>("sessions"), ElementsAre(2, 1));
  EXPECT_THAT(job.sink<Int>("twos"), ElementsAre(2));
  EXPECT_THAT(job.sink<Int>("last-two"), ElementsAre(1, 2, 2));
  EXPECT_THAT(job.sink<Int>("pairs"), UnorderedElementsAre(0, 4, 0));
  using Whole = tine::Windowed<std::monostate, Int>;
  EXPECT_THAT(job.sink<Whole>("whole"),
              ElementsAre(Whole{
                  .key = {}, .start = second(0), .end = second(60), .value = 4, .is_final = true}));

  job.push("sales", Sale{"a", 7, second(0)});
  job.commit();
  EXPECT_EQ(job.sink<Sale>("late").at(0).amount, 7);
  EXPECT_EQ(job.sink("late-sides").size(), 2U);
  EXPECT_GT(job.counter("late"), 0U);
}

struct Till {
  using Key = Text;
  using Output = Ints;
  using SideOutputs = std::tuple<Text>;

  Int seen = 0;
  tine::List<Int> amounts;
  tine::Map<Int, Int> times;
  tine::Setting<Int> bonus;

  void on_record(const Sale& sale, tine::Scope<Till>& scope) {
    ++seen;
    amounts.push_back(sale.amount);
    times.put(sale.amount, times.get(sale.amount).value_or(0) + 1);
    scope.set_timer("close", scope.time() + 20s);
    scope.set_clock_timer("never", scope.now() + 1h);
    scope.cancel_timer("never");
  }

  void on_timer(const tine::Timer& timer, tine::Scope<Till>& scope) {
    if (timer.at == scope.time()) scope.emit_side(timer.name + " " + scope.key());
    if (scope.key() == "a") {
      scope.emit(
          {seen + bonus.value, amounts.size(), amounts.front(), amounts.at(1), amounts.back()});
      amounts.pop_front();
      amounts.pop_back();
      scope.emit(amounts.values());
      scope.emit({times.size(), times.entries().at(1).value, times.entries(0, 4).back().key});
      times.erase(1);
      const bool has_one = times.contains(1);
      times.clear();
      amounts.clear();
      scope.emit({Int{has_one}, Int{times.empty()}, Int{amounts.empty()}});
    }
    scope.forget();
  }
};
BOOST_DESCRIBE_STRUCT(Till, (), (seen, amounts, times, bonus))

TEST(Frozen, Processors) {
  tine::TestDriver job([](tine::Topology& topology) {
    const auto tills =
        sales(topology)
            .group_by(&Sale::shop)
            .process<Till>("tills", {.event_time_order = true, .grace = 1s, .expire_after = 24h},
                           Till{.bonus = {100}});
    tills.sink("out", tine::json());
    tills.side<Text>().sink("side", tine::text());
    tills.late().sink("late", tine::json());
  });
  push_sales(job);
  job.advance_watermark("sales", second(60));
  EXPECT_THAT(job.sink<Ints>("out"),
              ElementsAre(Ints{103, 3, 1, 4, 4}, Ints{4}, Ints{2, 2, 1}, Ints{0, 1, 1}));
  EXPECT_THAT(job.sink("side"), UnorderedElementsAre("close a", "close b"));
  EXPECT_THAT(job.sink("late"), IsEmpty());
}

static_assert(std::same_as<decltype(tine::Change{1, std::optional(2), std::optional(3)}),
                           tine::Change<int, int>>);
static_assert(std::same_as<decltype(tine::Found{1, std::optional(2)}), tine::Found<int, int>>);
static_assert(
    std::same_as<decltype(tine::Windowed{1, second(0), second(1), 2}), tine::Windowed<int, int>>);
static_assert(std::same_as<decltype(tine::Joined{1, 2, 3}), tine::Joined<int, int, int>>);

class Sealed {
 public:
  explicit Sealed(Int number = 0) : number_(number) {}
  Int number() const { return number_; }

 private:
  Int number_;
  BOOST_DESCRIBE_CLASS(Sealed, (), (), (), (number_))
};

TEST(Frozen, PrivateMembersAreStored) {
  tine::TestDriver job([](tine::Topology& topology) {
    numbers(topology).group_by().to_table("sealed", [](Int n) { return Sealed(n); });
  });
  push_numbers(job, {7});
  EXPECT_EQ((job.table<Int, Sealed>("sealed").at(7).number()), 7);
}

struct Store {
  using Stored = tine::Versioned<Int>;

  std::vector<std::optional<Stored>> multi_get(const Ints& keys) const {
    std::vector<std::optional<Stored>> found;
    for (const Int key : keys) found.push_back((*rows)[key]);
    return found;
  }
  void multi_put(const Ints& keys, const std::vector<Stored>& values) const {
    for (std::size_t at = 0; at < keys.size(); ++at) (*rows)[keys[at]] = values[at];
  }

  std::map<Int, std::optional<Stored>>* rows;
};
static_assert(tine::BackingMap<Store, Int, Int>);

TEST(Frozen, AStoreOfOnesOwn) {
  std::map<Int, std::optional<Store::Stored>> rows;
  tine::TestDriver job([&](tine::Topology& topology) {
    numbers(topology).group_by().partition_persist("store", tine::count(), Store{&rows});
  });
  push_numbers(job, {7, 7});
  EXPECT_EQ(rows.at(7)->state, 2);
  EXPECT_EQ(rows.at(7)->txid, job.txid());
  EXPECT_NE(rows.at(7)->job_uuid, "");
}

TEST(Frozen, ParametersMetricsAndFailures) {
  const tine::Counter calls("frozen.calls");
  const tine::Gauge level("frozen.level");
  const tine::Histogram sizes("frozen.sizes", {1, 10});
  bool retried = false;
  const auto build = [&](tine::Topology& topology) {
    EXPECT_EQ(topology.param<Text>("text"), "given");
    EXPECT_EQ(topology.param<bool>("bool", false), true);
    EXPECT_EQ(topology.param<int>("int", 3), 3);
    EXPECT_EQ(topology.param<double>("double", 0), 0.5);
    EXPECT_EQ(topology.param<std::chrono::seconds>("span", 1s), 2min);
    EXPECT_EQ(topology.param<tine::Time>("time"), second(1));
    numbers(topology)
        .peek([&](Int n) {
          if (!std::exchange(retried, true)) throw tine::Retry("once");
          if (n < 0) throw tine::Error("negative");
        })
        .persistent_aggregate("sum", tine::sum());
  };
  tine::TestDriver job(build, {.threads = 1,
                               .params = {{"text", "given"},
                                          {"bool", "true"},
                                          {"double", "0.5"},
                                          {"span", "2m"},
                                          {"time", "1000"}},
                               .partitions = {{"numbers", 2}},
                               .clock = second(0),
                               .dead_letters = true});
  job.push("numbers", 5, 1);
  job.fail_next_batch();
  push_numbers(job, {1, -1});
  job.restart();
  job.restart(2);
  EXPECT_EQ((job.table<std::monostate, Int>("sum").at({})), 6);
  EXPECT_THAT(job.dead_letters(), ElementsAre(HasSubstr("negative")));
  EXPECT_EQ(job.counter("rejected"), 1U);

  calls.add();
  calls.add(2);
  level.set(1);
  level.add(0.5);
  sizes.observe(3);
  EXPECT_EQ(calls.value(), 3U);
  EXPECT_EQ(level.value(), 1.5);
  EXPECT_EQ(sizes.count(), 1U);
}

TEST(Frozen, Upgrades) {
  tine::TestDriver job([](tine::Topology& topology) {
    const auto groups = numbers(topology).group_by();
    groups.to_table("latest");
    groups.to_table("spare");
  });
  push_numbers(job, {7});
  job.upgrade(
      [](tine::Topology& topology) {
        const auto as_text = [](Int n) { return std::to_string(n); };
        numbers(topology).map(as_text).group_by().to_table("latest");
        const auto migration = topology.migrate("latest", "as-text");
        migration.key(as_text).value([](Int n) { return "was " + std::to_string(n); });
      },
      {"spare"});
  EXPECT_THAT((job.table<Text, Text>("latest")), ElementsAre(Pair("7", "was 7")));
}

}  // namespace frozen
