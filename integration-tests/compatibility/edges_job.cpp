// A job with what job.cpp lacks: a spout, dead letters, and state in a store of its own. It must
// keep fitting the fixtures of every release.
#include <fstream>
#include <tine/storm.hpp>
#include <tine/tine.hpp>

#include "held_sink.hpp"

namespace {

using Int = std::int64_t;

struct Event {
  Int id;
  std::string key;
  Int amount;
};
BOOST_DESCRIBE_STRUCT(Event, (), (id, key, amount))

/// A file for each key, in the directory `store`.
struct Store {
  using Total = tine::Versioned<Int>;

  bool held = false;

  static std::vector<std::optional<Total>> multi_get(const std::vector<std::string>& keys) {
    std::vector<std::optional<Total>> found;
    for (const std::string& key : keys) {
      Total total;
      std::ifstream file("store/" + key);
      file >> total.job_uuid >> total.txid >> total.state;
      found.push_back(file ? std::optional(total) : std::nullopt);
    }
    return found;
  }
  void multi_put(const std::vector<std::string>& keys, const std::vector<Total>& totals) const {
    if (held) throw tine::Retry("it is held");
    for (std::size_t at = 0; at < keys.size(); ++at) {
      std::ofstream("store/" + keys[at])
          << totals[at].job_uuid << ' ' << totals[at].txid << ' ' << totals[at].state;
    }
  }
};

/// Emits its number until that has committed.
class OneNumber final : public tine::storm::Spout {
 public:
  explicit OneNumber(Int number) : number_(number) {}

  void next_tuple(tine::storm::SpoutCollector& out) override {
    if (std::exchange(due_, false)) out.emit({number_}, number_);
  }
  void fail(const tine::storm::Value& /*id*/) override { due_ = true; }

 private:
  Int number_;
  bool due_ = true;
};

void build(tine::Topology& topology) {
  const auto by_key = topology.source("events", tine::json<Event>())
                          .map([](const Event& event) {
                            if (event.id % 25 == 3) throw std::runtime_error("it is bad");
                            return event;
                          })
                          .group_by(&Event::key);
  by_key.persistent_aggregate("count", tine::count());
  by_key.partition_persist("store", tine::sum(&Event::amount),
                           Store{topology.param<bool>("held", false)});

  tine::storm::TopologyBuilder builder;
  builder.set_spout<OneNumber>("spout", topology.param<Int>("number", 0)).emits({"number"});
  builder.build(topology);
  builder.stream("spout")
      .group_by([](const tine::storm::Tuple& tuple) { return tuple["number"].as_int(); })
      .persistent_aggregate("spouted", tine::count());
}

}  // namespace

int main(int argc, char** argv) { return tine::run("edges", build, argc, argv, with_held_sink()); }
