// Pairs each purchase with the ads that its buyer clicked in the half hour before, or with none.
#include <tine/tine.hpp>

using namespace std::chrono_literals;

struct Click {
  std::string user;
  std::string campaign;
  tine::Time at;
};
BOOST_DESCRIBE_STRUCT(Click, (), (user, campaign, at))

struct Purchase {
  std::string user;
  std::int64_t order;
  tine::Time at;
};
BOOST_DESCRIBE_STRUCT(Purchase, (), (user, order, at))

struct Credit {
  std::int64_t order;
  std::optional<std::string> campaign;
};
BOOST_DESCRIBE_STRUCT(Credit, (), (order, campaign))

void build(tine::Topology& topology) {
  auto clicks = topology.source("clicks", tine::json<Click>())
                    .event_time(&Click::at, {.lag = 1min})
                    .group_by(&Click::user);

  topology.source("purchases", tine::json<Purchase>())
      .event_time(&Purchase::at, {.lag = 1min})
      .group_by(&Purchase::user)
      .interval_join<tine::Join::left>("recent", clicks, {.from = -30min, .to = 0min})
      .map([](const auto& joined) {
        Credit credit{joined.left.order};
        if (joined.right) credit.campaign = joined.right->campaign;
        return credit;
      })
      .sink("credits", tine::json());
}

int main(int argc, char** argv) { return tine::run("ad-attribution", build, argc, argv); }
