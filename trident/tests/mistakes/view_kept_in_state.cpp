// First error: must hold std::string, not std::string_view
#include "job.hpp"

struct Line {
  std::string_view text;
};
BOOST_DESCRIBE_STRUCT(Line, (), (text))

void build(tine::Topology& topology) {
  topology.source("lines")
      .map([](std::string_view line) { return Line{line}; })
      .persistent_aggregate("latest", tine::last());
}
