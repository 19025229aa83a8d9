#include "tine/detail/map_sink.hpp"

#include <gmock/gmock.h>

#include <map>

#include "listed_batch.hpp"
#include "tine/topology.hpp"

namespace tine::test {
namespace {

using Value = Versioned<std::int64_t>;

struct Total {
  using State = std::int64_t;
  void merge(State& state, State& other) const { state += other; }
};

/// A store that writes as BackingMap asks of one in a cluster.
struct ForwardOnlyMap {
  std::map<std::string, Value>* rows;
  std::function<void()> before_put = [] {};

  std::vector<std::optional<Value>> multi_get(const std::vector<std::string>& keys) const {
    std::vector<std::optional<Value>> found(keys.size());
    for (std::size_t at = 0; at < keys.size(); ++at) {
      if (rows->contains(keys[at])) found[at] = rows->at(keys[at]);
    }
    return found;
  }

  void multi_put(const std::vector<std::string>& keys, const std::vector<Value>& values) const {
    before_put();
    for (std::size_t at = 0; at < keys.size(); ++at) {
      Value& stored = (*rows)[keys[at]];
      if (values[at].txid > stored.txid) stored = values[at];
    }
  }
};

using Writer = detail::MapSink<std::string, Total, ForwardOnlyMap>;

template <class A = Total>
std::string partial(std::int64_t amount) {
  std::string row;
  detail::PartialFormat<std::string, A>({}).encode(Entry<std::string, std::int64_t>{"k", amount},
                                                   row);
  return row;
}

void add(Sink& sink, TxId txid, std::int64_t amount) {
  write_rows(sink, txid, {{partial(amount)}});
}

TEST(MapSink, AFormerOwnerThatWakesChangesNothing) {
  std::map<std::string, Value> rows;
  Writer owner({}, {&rows}, {.job_uuid = "job"});
  const auto take_over = [&] {
    add(owner, 1, 1);
    add(owner, 2, 10);
    add(owner, 3, 100);
  };
  Writer former({}, {&rows, take_over}, {.job_uuid = "job"});
  add(former, 1, 1);
  add(former, 2, 10);
  add(owner, 4, 1000);
  EXPECT_EQ(rows.at("k"), (Value{"job", 4, 1111}));
}

TEST(MapSink, ARestoredJobAdoptsValuesUpToItsSavepoint) {
  std::map<std::string, Value> rows{{"k", {"first", 5, 10}}};
  Writer early({}, {&rows}, {.job_uuid = "heir", .former_jobs = {{"first", 4}}});
  EXPECT_THAT([&] { add(early, 5, 1); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("back to txid 4")));

  Writer heir({}, {&rows}, {.job_uuid = "heir", .former_jobs = {{"first", 5}, {"second", 6}}});
  add(heir, 5, 1000);
  add(heir, 7, 1);
  EXPECT_EQ(rows.at("k"), (Value{"heir", 7, 11}));
}

struct Named : Total {
  std::string_view name = "another";
};

TEST(MapSink, RefusesRowsOfAnotherAggregator) {
  std::map<std::string, Value> rows;
  Writer sink({}, {&rows}, {.job_uuid = "job"});
  EXPECT_THROW(write_rows(sink, 1, {{partial<Named>(1)}}), RowRefused);
  EXPECT_THAT(rows, testing::IsEmpty());
}

// Rows that a release left in an outbox must still be read. The bytes follow docs/formats.md.
TEST(MapSink, ReadsRowsAsTheyAreDefined) {
  using namespace std::string_literals;
  const std::string meaning = "\x0a\0\0\0\0\0"s + "\x04\0\0\0\0\0"s + "\6custom";
  std::map<std::string, Value> rows;
  Writer sink({}, {&rows}, {.job_uuid = "job"});
  write_rows(sink, 1, {{detail::encoded(detail::stable_hash(meaning)) + "\1k\x0e"}});
  EXPECT_EQ(rows.at("k"), (Value{"job", 1, 7}));
}

}  // namespace
}  // namespace tine::test
