#include <dlfcn.h>
#include <gmock/gmock.h>
#include <netdb.h>

#include <mutex>
#include <optional>

#include "registry.hpp"
#include "zookeeper_testing.hpp"

namespace {

/// What DNS says of one name.
struct NameServer {
  static constexpr std::string_view kName = "zookeeper.test";

  /// `next` is HOST:PORT, or empty for an outage.
  void answer_with(std::string next) {
    const std::lock_guard lock(mutex);
    answer = std::move(next);
  }

  std::mutex mutex;
  std::string answer;
  std::atomic<int> questions = 0;
} name_server;

}  // namespace

/// The client's library calls this in place of libc's.
extern "C" int getaddrinfo(const char* host, const char* port, const addrinfo* hints,
                           addrinfo** found) {
  static const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, __func__));
  if (host == nullptr || host != NameServer::kName) return real(host, port, hints, found);
  ++name_server.questions;
  const std::lock_guard lock(name_server.mutex);
  const std::string& answer = name_server.answer;
  if (answer.empty()) return EAI_AGAIN;
  const auto colon = answer.rfind(':');
  return real(answer.substr(0, colon).c_str(), answer.substr(colon + 1).c_str(), hints, found);
}

namespace tine::detail {
namespace {

std::unique_ptr<Registry> open_by_name(Duration session_timeout) {
  const auto address = "zk://" + std::string(NameServer::kName) + ":2181";
  return zookeeper_registry(address + test::unique_zookeeper_path(), {session_timeout})([] {});
}

TEST(ZooKeeperNames, AConnectedSessionOutlastsAnOutageOfDns) {
  constexpr std::chrono::seconds kTimeout(2);
  name_server.answer_with(test::shared_zookeeper());
  const auto registry = open_by_name(kTimeout);
  const MemberId id = registry->join("me");
  const int questions = name_server.questions;

  name_server.answer_with("");
  const auto end = std::chrono::steady_clock::now() + 2 * kTimeout;
  ASSERT_TRUE(test::eventually(
      [&] { return registry->members().empty() || std::chrono::steady_clock::now() > end; }));
  EXPECT_THAT(registry->members(), testing::ElementsAre(testing::Pair(id, "me")));
  EXPECT_EQ(name_server.questions, questions);
}

TEST(ZooKeeperNames, AServerIsFoundAtItsNewAddress) {
  std::optional<test::Relay> former_address(test::shared_zookeeper());
  // The client tells addresses apart without their ports. This one also leads to 127.0.0.1.
  const std::string& relay = former_address->address();
  name_server.answer_with("0.0.0.0" + relay.substr(relay.rfind(':')));
  const auto registry = open_by_name(std::chrono::seconds(30));
  const MemberId id = registry->join("me");

  // For a while the name has no address.
  name_server.answer_with("");
  const int questions = name_server.questions;
  former_address.reset();
  ASSERT_TRUE(test::eventually([&] { return name_server.questions > questions + 1; }));
  name_server.answer_with(test::shared_zookeeper());

  ASSERT_TRUE(test::eventually([&] {
    return registry->expired() || test::error_of([&] { registry->members(); }) == "no error";
  }));
  EXPECT_THAT(registry->members(), testing::ElementsAre(testing::Pair(id, "me")));
}

}  // namespace
}  // namespace tine::detail
