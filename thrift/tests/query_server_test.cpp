#include "tine/detail/query_server.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>

#include "raw_client.hpp"
#include "scratch.hpp"
#include "tine/client.hpp"
#include "tine/detail/node_client.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/refusal.hpp"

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
    if (state == "refuse") throw Refusal(static_cast<Reason>(std::stoi(keys.at(0))), "no");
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

  QueryReply status(const ReadOptions&) override { return {txid, {"status"}}; }
  QueryReply savepoint(const std::string& directory, const ReadOptions&) override {
    return {txid, {directory}};
  }
  QueryReply set_active(bool active, const ReadOptions&) override {
    return {txid, {active ? "active" : "inactive"}};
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
  QueryServer server{Endpoint(), nullptr, {}, kConnections};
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
  EXPECT_THAT(client.status({}).rows, ElementsAre("status"));
  EXPECT_THAT(client.savepoint("/saved", {}).rows, ElementsAre("/saved"));
  EXPECT_THAT(client.set_active(true, {}).rows, ElementsAre("active"));
  EXPECT_THAT(client.set_active(false, {}).rows, ElementsAre("inactive"));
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
        big_endian(0), framed("junk"), framed(kGet), framed(nested)}) {
    EXPECT_TRUE(is_closed_by_peer(*send_raw(bytes))) << testing::PrintToString(bytes.substr(0, 30));
  }
  for (const std::string& field : {"\x0b\0\1"s, "\x0f\0\2\x0b"s}) {
    const auto socket = send_raw(framed(kGet + field + big_endian(0x7fffffff)));
    EXPECT_THAT(read_frame(*socket), testing::HasSubstr("a false size"));
    EXPECT_TRUE(is_closed_by_peer(*socket));
  }
  EXPECT_THAT(client.get("s", {"k"}, {}).rows, ElementsAre("k"));
  EXPECT_EQ(echo.gets, 1);
}

TEST_F(QueryServerTest, ARefusalKeepsItsReason) {
  for (const Reason reason :
       {Reason::other, Reason::not_found, Reason::timed_out, Reason::stopping, Reason::busy}) {
    EXPECT_THAT([&] { client.get("refuse", {std::to_string(static_cast<int>(reason))}, {}); },
                testing::Throws<Refusal>(testing::Property(&Refusal::reason, reason)));
  }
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

TEST_F(QueryServerTest, AJobsPortSaysThatItIsNoNode) {
  EXPECT_THAT(error_of([&] { node_client(server.address(), nullptr, "")->kill({"wc"}); }),
              HasSubstr("needs a `tine node`"));
  EXPECT_THAT(error_of([&] { QueryClient(server.address(), nullptr, "", "wc").describe({}); }),
              HasSubstr("leave out the job's name"));
}

class Tokens : public testing::Test {
 protected:
  static constexpr auto kControl = "the-token-of-control";
  static constexpr auto kRead = "the-token-of-a-reader";

  Tokens() { server.start(echo); }

  std::filesystem::path file(const std::string& name, const std::string& text) {
    std::ofstream(scratch / name, std::ios::binary) << text;
    return scratch / name;
  }

  Scratch scratch;
  Echo echo;
  QueryServer server{Endpoint(), nullptr, {file("control", kControl), file("read", kRead)}};
};

TEST_F(Tokens, AReaderCanQueryButNotControl) {
  using Call = std::function<void(QueryClient&)>;
  const std::vector<Call> reads{
      [](auto& job) { job.get("s", {}, {}); },    [](auto& job) { job.scan("s", {}, {}); },
      [](auto& job) { job.top("s", 1, "", {}); }, [](auto& job) { job.call("f", "", 1, {}); },
      [](auto& job) { job.describe({}); },        [](auto& job) { job.status({}); }};
  const std::vector<Call> controls{
      [](auto& job) { job.savepoint("/saved", {}); }, [](auto& job) { job.set_active(true, {}); },
      [](auto& job) { job.set_active(false, {}); }, [](auto& job) { job.rescale(2, {}); }};
  QueryClient owner(server.address(), nullptr, kControl);
  QueryClient reader(server.address(), nullptr, kRead);
  for (const auto* calls : {&reads, &controls}) {
    for (const Call& call : *calls) {
      EXPECT_NO_THROW(call(owner));
      if (calls == &reads) {
        EXPECT_NO_THROW(call(reader));
      } else {
        EXPECT_THAT(error_of([&] { call(reader); }), HasSubstr("read-only"));
      }
      for (const std::string& token : {""s, "the-token-of"s, kControl + std::string(kControl)}) {
        QueryClient stranger(server.address(), nullptr, token);
        EXPECT_THAT(error_of([&] { call(stranger); }), HasSubstr("--token-file"));
      }
    }
  }
}

TEST_F(Tokens, AFileReadsTheSameHoweverItIsSaved) {
  EXPECT_EQ(read_token(file("saved", "\xEF\xBB\xBF\r\n "s + kRead + "\r\n\r\n")), kRead);
  for (const std::string& text : {""s, "short"s, kRead + "\n"s + kRead, std::string(5000, 'x')}) {
    const std::string error = error_of([&] { read_token(file("bad", text)); });
    EXPECT_THAT(error, HasSubstr("must hold one word"));
    EXPECT_THAT(error, testing::Not(HasSubstr(kRead)));
  }
  EXPECT_THAT(error_of([&] { read_token(scratch / "absent"); }), HasSubstr("cannot read"));
  EXPECT_THAT(error_of([&] { Credentials(scratch / "read", file("twin", kRead)); }),
              HasSubstr("the same token"));
}

TEST_F(Tokens, ThePublicClientCarriesEveryArgument) {
  Client job(to_string(server.address()),
             {.token_file = scratch / "read", .timeout = Duration(9000)});
  EXPECT_THAT(job.get("s", {"a", "b"}).rows, ElementsAre("a", "b"));
  const Client::Reply page = job.scan("s", {"p", "f", "t", "next", 5});
  EXPECT_THAT(page.rows, ElementsAre("s", "p", "f", "t", "5"));
  EXPECT_EQ(page.next_page, "next");
  EXPECT_THAT(job.top("s", 3, "f").rows, ElementsAre("s", "3", "f", testing::_));
  EXPECT_THAT(job.call("f", "a b").rows, ElementsAre("f", "a b", "100000"));
  EXPECT_THAT(job.describe().rows, ElementsAre("7", "9000"));
  EXPECT_THROW(Client(to_string(server.address())).describe(), Error);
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
