// First error: the description of this class leaves out a member
#include "job.hpp"

struct Ask : Bid {
  Ask() : reserve(1) {}

  std::string seller;
  std::int64_t reserve;
};
BOOST_DESCRIBE_STRUCT(Ask, (Bid), (seller))

void build(tine::Topology& topology) { topology.source("asks", tine::json<Ask>()); }
