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

TEST(MapSink, AFormerOwnerThatWakesChangesNothing) {
  using Writer = detail::MapSink<std::string, Total, ForwardOnlyMap>;
  const auto add = [](Sink& sink, TxId txid, std::int64_t amount) {
    std::string row;
    detail::ValueFormat::encode(Entry<std::string, std::int64_t>{"k", amount}, row);
    write_rows(sink, txid, {{row}});
  };
  std::map<std::string, Value> rows;
  Writer owner({}, {&rows}, "job");
  const auto take_over = [&] {
    add(owner, 1, 1);
    add(owner, 2, 10);
    add(owner, 3, 100);
  };
  Writer former({}, {&rows, take_over}, "job");
  add(former, 1, 1);
  add(former, 2, 10);
  add(owner, 4, 1000);
  EXPECT_EQ(rows.at("k"), (Value{"job", 4, 1111}));
}

}  // namespace
}  // namespace tine::test
