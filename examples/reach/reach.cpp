// How many different people a URL has reached: the followers of everyone who has tweeted it.
#include <tine/tine.hpp>

struct Tweet {
  std::string url;
  std::string user;
};
BOOST_DESCRIBE_STRUCT(Tweet, (), (url, user))

struct Follow {
  std::string user;
  std::string follower;
};
BOOST_DESCRIBE_STRUCT(Follow, (), (user, follower))

void build(tine::Topology& topology) {
  // Each record is a key. Sharding by its first field lets a query find the rows by that field.
  auto tweets = topology.source("tweets", tine::json<Tweet>())
                    .group_by()
                    .persistent_aggregate("tweeters", tine::count(), {.shard_fields = 1});
  auto follows = topology.source("follows", tine::json<Follow>())
                     .group_by()
                     .persistent_aggregate("followers", tine::count(), {.shard_fields = 1});

  topology.drpc("reach")
      .state_scan(tweets, std::identity())
      .map([](const auto& match) { return match.second.key.user; })
      .state_scan(follows, std::identity())
      .map([](const auto& match) { return match.second.key.follower; })
      .distinct()
      .aggregate(tine::count());
}

int main(int argc, char** argv) { return tine::run("reach", build, argc, argv); }
