// First error: this function cannot be called with this stream's values
#include "job.hpp"

void build(tine::Topology& topology) {
  bids(topology).map([](const std::string& text) { return text.size(); });
}
