// First error: BOOST_DESCRIBE_STRUCT leaves out a member
#include "job.hpp"

struct Ask {
  std::string seller;
  std::int64_t price;
};
BOOST_DESCRIBE_STRUCT(Ask, (), (seller))

void build(tine::Topology& topology) { topology.source("asks", tine::json<Ask>()); }
