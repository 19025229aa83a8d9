#include "registry.hpp"

#include <gmock/gmock.h>
#include <zookeeper/zookeeper.h>

#include <fstream>

#include "tine/error.hpp"
#include "zookeeper_testing.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using test::eventually;
using test::Relay;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Members = std::vector<std::pair<MemberId, std::string>>;

class ZooKeeperRegistry : public testing::Test {
 protected:
  std::unique_ptr<Registry> open(const std::string& server = test::shared_zookeeper(),
                                 ZooKeeperSettings settings = {30s}) {
    return zookeeper_registry("zk://" + server + path, std::move(settings))([this] { ++changes; });
  }

  std::unique_ptr<Registry> open_with(const std::string& credentials) {
    std::ofstream(home / "credentials") << credentials;
    return open(test::shared_zookeeper(), {30s, home / "credentials"});
  }

  /// An operator's client, with no credentials.
  static auto outsider() {
    return std::unique_ptr<zhandle_t, int (*)(zhandle_t*)>(
        zookeeper_init(test::shared_zookeeper().c_str(), nullptr, 30'000, nullptr, nullptr, 0),
        zookeeper_close);
  }

  static std::vector<std::string> children(zhandle_t* client, const std::string& parent) {
    String_vector names{};
    EXPECT_EQ(zoo_get_children(client, parent.c_str(), 0, &names), ZOK);
    std::vector<std::string> paths;
    for (int at = 0; at < names.count; ++at) paths.push_back(parent + "/" + names.data[at]);
    deallocate_String_vector(&names);
    return paths;
  }

  std::string path = test::unique_zookeeper_path();
  test::Scratch home;
  std::atomic<int> changes = 0;
};

TEST_F(ZooKeeperRegistry, WritesOnlyOverTheExpectedVersion) {
  testing::internal::CaptureStderr();
  const auto one = open();
  const auto two = open();
  for (const std::string name : {"ledger", "members", "a/b", ".."}) {
    EXPECT_FALSE(one->read(name));
    EXPECT_FALSE(one->write(name, "x", 0));
    const auto first = one->write(name, "", {}).value();
    EXPECT_FALSE(two->write(name, "x", {}));
    EXPECT_EQ(two->read(name)->bytes, "");
    const std::string largest(kMaxRegistryBytes, '\0');
    const auto second = open()->write(name, largest, first).value();
    EXPECT_GT(second, first);
    EXPECT_FALSE(one->write(name, "x", first));
    EXPECT_THROW(one->write(name, largest + "x", second), Error);
    const auto value = two->read(name).value();
    EXPECT_TRUE(value.bytes == largest);
    EXPECT_EQ(value.version, second);
  }
  EXPECT_THROW(one->join(std::string(kMaxRegistryBytes + 1, 'x')), Error);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(ZooKeeperRegistry, MembersThatLeaveTogetherAreGoneAtOnce) {
  const auto observer = open();
  for (int round = 0; round < 40; ++round) {
    std::vector<std::unique_ptr<Registry>> members(6);
    for (auto& member : members) (member = open())->join("member");
    for (auto& member : members) member->members();
    {
      std::vector<std::jthread> leaving;
      leaving.reserve(members.size());
      for (auto& member : members) leaving.emplace_back([&member] { member.reset(); });
    }
    ASSERT_EQ(observer->members(), Members()) << "in round " << round;
  }
}

TEST_F(ZooKeeperRegistry, RacingWritersLoseNoIncrementWhileTheNodeIsReplaced) {
  const auto target = zookeeper::read_target("zk://" + test::shared_zookeeper() + path, {});
  ASSERT_TRUE(open()->write("count", "0", {}));
  const auto add = [&] {
    const auto registry = zookeeper::open_registry(target, {}, 40);
    for (int added = 0; added < 50;) {
      const auto seen = registry->read("count").value();
      const auto version =
          registry->write("count", std::to_string(std::stoi(seen.bytes) + 1), seen.version);
      if (!version) continue;
      EXPECT_GT(*version, seen.version);
      ++added;
    }
  };
  {
    const std::jthread rival(add);
    add();
  }
  EXPECT_EQ(open()->read("count")->bytes, "100");
  Stat stat{};
  ASSERT_EQ(zoo_exists(outsider().get(), (path + "/values/count").c_str(), 0, &stat), ZOK);
  EXPECT_EQ(stat.version, 100 % 41);
}

TEST_F(ZooKeeperRegistry, ListsMembersInOrderAndTellsOfEachChange) {
  std::atomic<int> heard = 0;
  const auto watcher =
      zookeeper_registry("zk://" + test::shared_zookeeper() + path, {})([&] { ++heard; });
  const auto told_of = [&](const std::function<void()>& change) {
    const int before = heard;
    change();
    return eventually([&] { return heard > before; });
  };
  auto late = open();
  const auto early = open();
  const MemberId first = early->join("early");
  const MemberId second = late->join("late");
  EXPECT_LT(first, second);
  EXPECT_EQ(watcher->members(), (Members{{first, "early"}, {second, "late"}}));
  EXPECT_TRUE(told_of([&] { EXPECT_EQ(early->join("again"), first); }));
  EXPECT_TRUE(told_of([&] { late.reset(); }));
  EXPECT_EQ(watcher->members(), (Members{{first, "again"}}));
  EXPECT_TRUE(told_of([&] { watcher->join(""); }));
}

TEST_F(ZooKeeperRegistry, IdsRiseAfterTheMembersAreDeleted) {
  const auto deleted = open();
  const auto next = open();
  const MemberId old = deleted->join("old");
  const auto client = outsider();
  for (const auto& node : {children(client.get(), path + "/members").at(0), path + "/members"}) {
    ASSERT_EQ(zoo_delete(client.get(), node.c_str(), -1), ZOK);
  }
  EXPECT_EQ(next->members(), Members{});
  EXPECT_GT(next->join("new"), old);
  EXPECT_THROW(deleted->members(), Retry);
  EXPECT_TRUE(deleted->expired());
}

TEST_F(ZooKeeperRegistry, ALostReplyLeavesOneMemberAndAWriteInDoubt) {
  Relay relay(test::shared_zookeeper());
  std::unique_ptr<Registry> registry;
  // A new session sets watches, whose replies must not be the ones that are lost.
  const auto lose_next_reply = [&] {
    registry.reset();
    changes = 0;
    registry = open(relay.address());
    ASSERT_TRUE(eventually([&] { return changes > 0; }));
    registry->read("ledger");
    relay.fault = Relay::Fault::lose_reply;
  };
  lose_next_reply();
  const MemberId id = registry->join("me");
  EXPECT_EQ(relay.fault, Relay::Fault::none);
  EXPECT_EQ(registry->members(), (Members{{id, "me"}}));

  lose_next_reply();
  EXPECT_THROW(registry->write("ledger", "landed", {}), Retry);
  EXPECT_TRUE(eventually([&] { return registry->read("ledger").has_value(); }));
  EXPECT_FALSE(registry->expired());
}

TEST_F(ZooKeeperRegistry, ASessionThatIsCutOffEndsOnBothSides) {
  Relay relay(test::shared_zookeeper());
  std::atomic<Registry*> self = nullptr;
  std::atomic<bool> told = false;
  const auto cut = zookeeper_registry("zk://" + relay.address() + path, {1s})(
      [&] { told = self != nullptr && self.load()->expired(); });
  self = cut.get();
  cut->join("cut");
  relay.fault = Relay::Fault::silence;
  EXPECT_TRUE(eventually([&] { return told.load(); }));
  const auto other = open();
  EXPECT_TRUE(eventually([&] { return other->members().empty(); }));
  relay.fault = Relay::Fault::none;
  EXPECT_THROW(cut->read("ledger"), Retry);
  EXPECT_THROW(cut->write("ledger", "", {}), Retry);
  EXPECT_THROW(cut->join(""), Retry);
  EXPECT_FALSE(other->read("ledger"));
}

TEST_F(ZooKeeperRegistry, ASessionAndItsCredentialsOutliveARestartOfTheServer) {
  test::PrivateZooKeeper server;
  std::ofstream(home / "credentials") << "tine:secret";
  const auto registry = open(server.address(), {60s, home / "credentials"});
  const MemberId id = registry->join("me");
  const auto version = registry->write("ledger", "1", {});
  server.stop();
  EXPECT_THROW(open(server.address()), Retry);
  server.start();
  ASSERT_TRUE(eventually([&] { return error_of([&] { registry->members(); }) == "no error"; }));
  EXPECT_EQ(registry->members(), (Members{{id, "me"}}));
  EXPECT_GT(registry->write("ledger", "2", version), version);
}

TEST_F(ZooKeeperRegistry, CredentialsGuardEveryNode) {
  const std::string parent = path;
  path += "/job";
  const auto owner = open_with("tine:pass:word\r\n");
  owner->write("ledger", "1", {});
  owner->join("me");
  EXPECT_EQ(open_with("tine:pass:word")->read("ledger")->bytes, "1");
  EXPECT_THROW(open(), Error);
  EXPECT_THAT(error_of([&] { open(); }), HasSubstr("needs credentials"));
  EXPECT_THAT(error_of([&] { open_with("tine:guess"); }),
              AllOf(HasSubstr("refuses these credentials"), Not(HasSubstr("guess"))));

  const auto insider = outsider();
  ASSERT_EQ(zoo_add_auth(insider.get(), "digest", "tine:pass:word", 14, nullptr, nullptr), ZOK);
  for (const auto& node : {path, path + "/values", path + "/values/ledger", path + "/members",
                           children(insider.get(), path + "/members").at(0)}) {
    EXPECT_EQ(zoo_set(outsider().get(), node.c_str(), "x", 1, -1), ZNOAUTH) << node;
  }

  path = parent + "/neighbour";
  EXPECT_FALSE(open()->read("ledger"));
  EXPECT_THAT(error_of([&] { open_with("tine:late"); }), HasSubstr("open to anyone"));
}

TEST_F(ZooKeeperRegistry, AReadOnlySessionCreatesNothing) {
  const auto reader = open(test::shared_zookeeper(), {.session_timeout = 30s, .read_only = true});
  EXPECT_FALSE(reader->read("ledger"));
  EXPECT_EQ(reader->members(), Members());
  EXPECT_EQ(zoo_exists(outsider().get(), path.c_str(), 0, nullptr), ZNONODE);
  open()->write("ledger", "bytes", std::nullopt);
  EXPECT_EQ(reader->read("ledger").value().bytes, "bytes");
}

TEST_F(ZooKeeperRegistry, WarnsOfAnotherSessionTimeout) {
  testing::internal::CaptureStderr();
  open(test::shared_zookeeper(), {10min});
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("120000 ms, not 600000 ms"));
}

TEST_F(ZooKeeperRegistry, NamesWhatIsWrongWithItsSettings) {
  for (const auto& [address, cause] :
       std::map<std::string, std::string>{{"127.0.0.1:1/a", "is not ZooKeeper's"},
                                          {"zk://127.0.0.1:1/", "names no path"},
                                          {"zk://127.0.0.1/a", "not HOST:PORT"},
                                          {"zk://127.0.0.1:1,/a", "not HOST:PORT"},
                                          {"zk://127.0.0.1:1/a//b", "has a path"},
                                          {"zk://127.0.0.1:1/a/..", "has a path"},
                                          {"zk://127.0.0.1:1/zookeeper/a", "keeps for itself"},
                                          {"zk://me:secret@127.0.0.1:1/a", "credentials file"}}) {
    EXPECT_THAT(error_of([&] { zookeeper_registry(address, {}); }),
                AllOf(HasSubstr(cause), Not(HasSubstr("secret"))));
  }
  for (const std::string text : {"", "secret", ":secret", "me:", "me:secret\nyou:secret"}) {
    EXPECT_THAT(error_of([&] { open_with(text); }),
                AllOf(HasSubstr("USER:PASSWORD"), Not(HasSubstr("secret"))));
  }
  EXPECT_THAT(error_of([&] {
                open(test::shared_zookeeper(), {1s, home / "none"});
              }),
              HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { open(test::shared_zookeeper(), {0s}); }),
              HasSubstr("session timeout"));
}

}  // namespace
}  // namespace tine::detail
