#include "tine/detail/query_server.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <future>

#include "raw_client.hpp"
#include "scratch.hpp"
#include "tine/detail/query_client.hpp"

namespace tine::detail {
namespace {

using namespace std::string_literals;
using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;

int own_niceness() { return getpriority(PRIO_PROCESS, static_cast<id_t>(gettid())); }

/// Replies with what it was asked.
class Echo final : public QueryService {
 public:
  QueryReply get(const std::string& state, const std::vector<std::string>& keys,
                 const ReadOptions&) override {
    ++gets;
    if (state == "missing") throw Error("no such state");
    if (state == "large") return {txid, {std::string(8 << 20, 'x')}};
    if (state == "slow") released.wait(false);
    return {txid, keys};
  }
  QueryReply scan(const std::string& state, const ScanRange& range, const ReadOptions&) override {
    return {
        txid, {state, range.prefix, range.from, range.to, std::to_string(range.limit)}, range.page};
  }
  QueryReply top(const std::string& state, std::uint32_t count, const std::string& field,
                 const ReadOptions&) override {
    return {txid, {state, std::to_string(count), field, std::to_string(own_niceness())}};
  }
  QueryReply call(const std::string& function, const std::string& arguments, std::uint32_t limit,
                  const ReadOptions&) override {
    return {txid, {function, arguments, std::to_string(limit)}};
  }
  QueryReply describe(const ReadOptions& options) override {
    QueryReply reply{txid, options.after};
    reply.rows.push_back(std::to_string(options.seen));
    reply.rows.push_back(std::to_string(options.timeout.count()));
    return reply;
  }
  QueryReply rescale(std::uint32_t workers, const ReadOptions&) override {
    return {txid, {std::to_string(workers)}};
  }

  void release() {
    released = true;
    released.notify_all();
  }

  std::atomic<TxId> txid = 7;
  std::atomic<int> gets = 0;
  std::atomic<bool> released = false;
};

const std::string kGet = call_of("get");

class QueryServerTest : public testing::Test {
 protected:
  static constexpr std::size_t kConnections = 4;

  QueryServerTest() { server.start(echo); }

  std::unique_ptr<TSocket> send_raw(const std::string& bytes) {
    return test::send_raw(server.address(), bytes);
  }

  Echo echo;
  QueryServer server{Endpoint(), nullptr, kConnections};
  QueryClient client{server.address()};
};

TEST_F(QueryServerTest, CarriesEveryArgument) {
  EXPECT_THAT(client.get("s", {"a\0\xff"s, ""}, {}).rows, ElementsAre("a\0\xff"s, ""));
  const QueryReply page = client.scan("s", {"p", "f", "t", "\1\xff", 5}, {});
  EXPECT_THAT(page.rows, ElementsAre("s", "p", "f", "t", "5"));
  EXPECT_EQ(page.next_page, "\1\xff");
  EXPECT_EQ(page.txid, 7U);
  EXPECT_THAT(client.call("f", "a b", 9, {}).rows, ElementsAre("f", "a b", "9"));
  EXPECT_THAT(client.rescale(3, {}).rows, ElementsAre("3"));
  EXPECT_THAT(client.describe({20, {"in:0@1"}, Duration(1500)}).rows,
              ElementsAre("in:0@1", "20", "1500"));
}

TEST_F(QueryServerTest, QueriesRunAtALowerPriority) {
  EXPECT_THAT(client.top("s", 3, "f", {}).rows,
              ElementsAre("s", "3", "f", std::to_string(std::min(own_niceness() + 10, 19))));
}

TEST_F(QueryServerTest, TheClientSendsTheHighestTxidItHasSeenAcrossRestarts) {
  EXPECT_EQ(client.describe({}).rows[0], "0");
  server.stop();
  echo.txid = 3;
  QueryServer restarted(server.address());
  restarted.start(echo);
  EXPECT_EQ(client.describe({}).rows[0], "7");
  EXPECT_EQ(client.describe({}).rows[0], "7");
  restarted.stop();
  EXPECT_THROW(client.describe({}), Unreachable);
}

TEST_F(QueryServerTest, RefusalsCarryTheirCause) {
  EXPECT_EQ(error_of([&] { client.get("missing", {}, {}); }), "no such state");
  EXPECT_THAT(error_of([&] { client.describe({.timeout = std::chrono::hours(2)}); }),
              HasSubstr("an hour"));
  EXPECT_THAT(error_of([&] { client.get("s", {std::string(kMaxRequestBytes, 'k')}, {}); }),
              HasSubstr("limit of 2 MiB"));
  EXPECT_THAT(client.get("s", {"k"}, {}).rows, ElementsAre("k"));
  EXPECT_THAT(error_of([&] { QueryServer second(server.address()); }), HasSubstr("already in use"));
}

TEST_F(QueryServerTest, OneConnectionCarriesMoreThan100MiB) {
  const std::string key(1 << 20, 'k');
  const std::string request = framed(kGet + "\x0f\0\2\x0b"s + big_endian(1) + framed(key) + "\0"s);
  const auto socket = send_raw("");
  for (int call = 0; call < 120; ++call) {
    socket->write(reinterpret_cast<const std::uint8_t*>(request.data()),
                  static_cast<std::uint32_t>(request.size()));
    ASSERT_GT(read_frame(*socket).size(), key.size());
    ASSERT_EQ(client.get("s", {key}, {}).rows.at(0).size(), key.size());
  }
  EXPECT_EQ(echo.gets, 240);
}

TEST_F(QueryServerTest, MalformedFramesCloseOnlyTheirOwnConnection) {
  std::string nested = kGet;
  for (int depth = 0; depth < 100'000; ++depth) nested += "\x0c\0\x63"s;
  for (const std::string& bytes :
       {"GET / HTTP/1.1\r\n\r\n"s, big_endian(kMaxRequestBytes + 1), big_endian(0xffffffff),
        big_endian(0), framed("junk"), framed(kGet), framed(nested),
        framed(kGet + "\x0b\0\1"s + big_endian(0x7fffffff)),
        framed(kGet + "\x0f\0\2\x0b"s + big_endian(0x7fffffff))}) {
    EXPECT_TRUE(is_closed_by_peer(*send_raw(bytes))) << testing::PrintToString(bytes.substr(0, 30));
  }
  EXPECT_THAT(client.get("s", {"k"}, {}).rows, ElementsAre("k"));
  EXPECT_EQ(echo.gets, 1);
}

TEST_F(QueryServerTest, SlowClientsBlockNeitherOthersNorTheEnd) {
  std::vector<std::unique_ptr<TSocket>> stalled;
  for (std::size_t i = 0; i < 3 * kConnections; ++i) stalled.push_back(send_raw(big_endian(100)));
  EXPECT_TRUE(is_closed_by_peer(*stalled.front()));
  // This one asks for more than a socket buffers, and never reads it.
  const std::string large = framed(kGet + "\x0b\0\1"s + framed("large") + "\0"s);
  stalled.push_back(send_raw(large + large + large));
  ASSERT_TRUE(eventually([&] { return echo.gets > 0; }));
  EXPECT_THAT(client.get("s", {"k"}, {}).rows, ElementsAre("k"));
  server.stop();
  EXPECT_TRUE(is_closed_by_peer(*stalled[stalled.size() - 2]));
}

TEST_F(QueryServerTest, AtTheLimitRunningQueriesKeepTheirConnections) {
  std::vector<std::future<QueryReply>> running;
  for (std::size_t i = 0; i < kConnections; ++i) {
    running.push_back(std::async(std::launch::async, [&] {
      return QueryClient(server.address()).get("slow", {"k"}, {.timeout = std::chrono::minutes(2)});
    }));
  }
  EXPECT_TRUE(eventually([&] { return echo.gets == kConnections; }));
  EXPECT_THROW(client.get("s", {"k"}, {}), Unreachable);
  echo.release();
  for (auto& reply : running) EXPECT_THAT(reply.get().rows, ElementsAre("k"));
  EXPECT_THAT(client.get("s", {"k"}, {}).rows, ElementsAre("k"));
}

TEST(Endpoint, NoHostMeansLoopback) {
  EXPECT_EQ(to_string(parse_endpoint("7000")), "127.0.0.1:7000");
  EXPECT_EQ(to_string(parse_endpoint(":7000")), "127.0.0.1:7000");
  EXPECT_EQ(to_string(parse_endpoint("localhost:0")), "localhost:0");
  EXPECT_EQ(parse_endpoint("[::1]:80"), (Endpoint{"::1", 80}));
  for (const char* text : {"", "host", "host:", "host:65536", "host:-1", "::1:80", "http://h:80"}) {
    EXPECT_THAT(error_of([&] { parse_endpoint(text); }), HasSubstr("HOST:PORT")) << text;
  }
}

TEST(Endpoint, AnAdvertisedHostNeedsNoPort) {
  EXPECT_EQ(parse_host_and_optional_port("host"), (Endpoint{"host", 0}));
  EXPECT_EQ(parse_host_and_optional_port("10.0.0.1:5"), (Endpoint{"10.0.0.1", 5}));
  EXPECT_EQ(parse_host_and_optional_port("::1"), (Endpoint{"::1", 0}));
  EXPECT_EQ(parse_host_and_optional_port("[::1]"), (Endpoint{"::1", 0}));
  for (const char* text : {"", "7000", ":7000", "host:", "a b", "tcp://h"}) {
    EXPECT_THROW(parse_host_and_optional_port(text), Error) << text;
  }
}

}  // namespace
}  // namespace tine::detail
