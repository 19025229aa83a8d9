#include <tine/tine.hpp>

void build(tine::Topology& topology) {
  auto counts = topology.source("sentences", tine::text())
                    .flat_map(tine::split_words)
                    .group_by()
                    .persistent_aggregate("counts", tine::count());

  topology.drpc("words")
      .flat_map(tine::split_words)
      .state_query(counts)
      .aggregate(tine::sum([](const auto& found) { return found.value.value_or(0); }));
}

int main(int argc, char** argv) { return tine::run("word-count", build, argc, argv); }
