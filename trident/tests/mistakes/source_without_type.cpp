// First error: a source needs a format that knows its type
#include "job.hpp"

void build(tine::Topology& topology) { topology.source("bids", tine::json()); }
