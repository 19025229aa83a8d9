#include "tine/detail/console.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <list>

#include "scratch.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/detail/status.hpp"

namespace tine::detail {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Replies with what it was asked.
class Echo final : public QueryService {
 public:
  QueryReply get(const std::string& state, const std::vector<std::string>& keys,
                 const ReadOptions& options) override {
    if (state == "away") throw Unreachable("no answer came");
    if (state == "slow") throw Refusal(Reason::timed_out, "too slow");
    if (state == "going") throw Refusal(Reason::stopping, "on its way");
    if (state == "wrong") throw Error("a wrong key");
    if (state != "s") throw Refusal(Reason::not_found, "no state " + state);
    return echo(keys, options.seen, options.after, options.timeout);
  }
  QueryReply scan(const std::string& /*state*/, const ScanRange& range,
                  const ReadOptions& /*options*/) override {
    QueryReply reply = echo(range.prefix, range.from, range.to, range.page, range.limit);
    if (range.page.empty()) reply.next_page = "\x01k";
    return reply;
  }
  QueryReply top(const std::string& /*state*/, std::uint32_t count, const std::string& field,
                 const ReadOptions& /*options*/) override {
    return echo(count, field);
  }
  QueryReply call(const std::string& function, const std::string& arguments, std::uint32_t limit,
                  const ReadOptions& /*options*/) override {
    return echo(function, arguments.substr(0, 10), arguments.size(), limit);
  }
  QueryReply describe(const ReadOptions& /*options*/) override {
    return echo("a secret" + std::string());
  }
  QueryReply status(const ReadOptions& /*options*/) override {
    return echo(Status{.txid = 7,
                       .operators = {{.name = "map \"a\\b\"\n"}},
                       .workers = {{.name = "0", .operators = {{.capacity = 0.5}}}}});
  }

 private:
  static QueryReply echo(const auto&... parts) {
    QueryReply reply{7};
    (dump_json(parts, reply.rows.emplace_back()), ...);
    return reply;
  }
};

struct TwoJobs final : ConsoleJobs {
  std::vector<ConsoleJob> jobs() override { return {{"a", "running"}, {"b", "starting"}}; }
  std::shared_ptr<QueryService> service(const std::string& job) override {
    if (job != "a") throw Error("it has yet to start");
    return std::make_shared<Echo>();
  }
  bool ready() override { return is_ready; }

  std::atomic<bool> is_ready = false;
};

struct Reply {
  int status = 0;
  std::string head;
  std::string body;
};

class Client {
 public:
  explicit Client(const Console& console) : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{AF_INET, htons(console.address().port), {htonl(INADDR_LOOPBACK)}};
    if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw Error("cannot connect");
  }
  Client(const Client&) = delete;
  ~Client() { close(socket_); }

  void send(const std::string& bytes) { ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  Reply reply() {
    std::string all;
    std::array<char, 4096> part;
    for (ssize_t got = 0; (got = read(socket_, part.data(), part.size())) > 0;) {
      all.append(part.data(), static_cast<std::size_t>(got));
    }
    const std::size_t end = all.find("\r\n\r\n");
    if (end == std::string::npos) return {};
    return {std::stoi(all.substr(9, 3)), all.substr(0, end), all.substr(end + 4)};
  }

 private:
  int socket_;
};

class ConsoleTest : public testing::Test {
 protected:
  ConsoleTest() { open({}); }

  void open(Credentials credentials) {
    console.emplace(Endpoint{}, std::move(credentials), TlsFiles{});
    console->start(jobs);
  }

  Reply exchange(const std::string& bytes) const {
    Client client(*console);
    client.send(bytes);
    return client.reply();
  }

  Reply get(const std::string& target, const std::string& header = "Host: localhost") const {
    return exchange(fmt::format("GET {} HTTP/1.1\r\n{}\r\n\r\n", target, header));
  }

  Reply call(const std::string& headers, const std::string& body) const {
    return exchange("POST /api/jobs/a/functions/f HTTP/1.1\r\n" + headers + "\r\n\r\n" + body);
  }

  TwoJobs jobs;
  std::optional<Console> console;
};

void expect_refusal(const Reply& reply, int status, const std::string& saying) {
  EXPECT_EQ(reply.status, status) << reply.body;
  EXPECT_THAT(reply.body, testing::AllOf(testing::StartsWith(R"({"error":")"), HasSubstr(saying)));
}

TEST_F(ConsoleTest, PassesEachQueryOnAsItWasAsked) {
  EXPECT_EQ(get("/api/jobs").body, R"({"jobs":[{"name":"a","state":"running","restarts":null},)"
                                   R"({"name":"b","state":"starting","restarts":null}]})"
                                   "\n");
  EXPECT_EQ(get("/api/jobs/a/states/s?key=b&key=a+%26=%C3%A9&key=b&key=&seen=3&after=in:0@4"
                "&timeout=2s")
                .body,
            R"({"txid":7,"values":[["b","a &=é","b",""],3,["in:0@4"],2000]})"
            "\n");
  EXPECT_THAT(get("/api/jobs/a/states/s?prefix=p&from=f&to=t&limit=5").body,
              HasSubstr(R"(["p","f","t","",5],"next_page":"016b"})"));
  EXPECT_THAT(get("/api/jobs/a/states/s?page=016b").body, HasSubstr(R"("\u0001k",1000]})"));
  EXPECT_THAT(get("/api/jobs/a/states/s?top=3&by=x").body, HasSubstr(R"([3,"x"])"));
  EXPECT_THAT(call("Content-Type: multipart/form-data\r\nContent-Length: 5", "a=%41").body,
              HasSubstr(R"(["f","a=%41",5,100000])"));
  EXPECT_THAT(call("Transfer-Encoding: chunked", "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n").body,
              HasSubstr(R"("abc",3)"));
  EXPECT_THAT(call("Host: localhost", "").body, HasSubstr(R"("",0)"));
}

TEST_F(ConsoleTest, SaysWhatIsWrongWithARequest) {
  expect_refusal(get("/api/jobs/c/status"), 404, "no job");
  expect_refusal(get("/api/jobs/a/nothing"), 404, "status, plan");
  expect_refusal(get("/../../etc/passwd"), 404, "no such page");
  expect_refusal(get("/api/jobs/b/status"), 503, "yet to start");
  expect_refusal(get("/api/jobs/a/states/away?key=k"), 503, "no answer");
  expect_refusal(get("/api/jobs/a/states/%FF?key=k"), 404, "no state ?");
  expect_refusal(get("/api/jobs/a/states/slow?key=k"), 504, "too slow");
  expect_refusal(get("/api/jobs/a/states/going?key=k"), 503, "on its way");
  expect_refusal(get("/api/jobs/a/states/wrong?key=k"), 400, "a wrong key");
  expect_refusal(get("/api/jobs/a/states/s?limt=3"), 400, "limt");
  expect_refusal(get("/api/jobs/a/states/s?key=k&prefix=p"), 400, "prefix");
  expect_refusal(get("/api/jobs/a/states/s?limit=-1"), 400, "whole number");
  expect_refusal(get("/api/jobs/a/states/s?limit=1&limit=2"), 400, "only once");
  expect_refusal(get("/api/jobs/a/states/s?page=xyz"), 400, "not a page");
  expect_refusal(get("/api/jobs/a?timeout=1h"), 400, "at most 60s");
  expect_refusal(get("/api/jobs/a/functions/f"), 405, "POST");
  expect_refusal(exchange("DELETE /api/jobs/a HTTP/1.1\r\n\r\n"), 405, "GET");
  expect_refusal(exchange("hello\r\n\r\n"), 400, "not HTTP");
}

TEST_F(ConsoleTest, RefusesWhatIsPastItsLimits) {
  const std::string mebibyte(1 << 20, 'a');
  EXPECT_THAT(call("Content-Length: 1048576", mebibyte).body, HasSubstr("1048576"));
  expect_refusal(call("Content-Length: 1048577", ""), 413, "1 MiB");
  expect_refusal(call("Transfer-Encoding: chunked", "100001\r\na" + mebibyte + "\r\n0\r\n\r\n"),
                 413, "1 MiB");
  expect_refusal(call("Content-Encoding: gzip\r\nContent-Length: 1", "a"), 415, "compressed");
  expect_refusal(get("/" + mebibyte), 414, "8 KiB");
  expect_refusal(get("/" + std::string(8000, 'a')), 404, "no such page");
  const std::vector<std::string> headers(3000, "A: b");
  expect_refusal(get("/", fmt::format("{}", fmt::join(headers, "\r\n"))), 400, "16 KiB");
  const std::vector<std::string> ranges(2700, "0-");
  EXPECT_EQ(get("/healthz", fmt::format("Range: bytes={}", fmt::join(ranges, ","))).body, "ok\n");
}

TEST_F(ConsoleTest, ClientsThatSayNothingHoldUpNobody) {
  std::list<Client> silent;
  while (silent.size() < 200) silent.emplace_back(*console).send("GET / HT");
  EXPECT_EQ(get("/healthz").status, 200);
  console->stop();
  EXPECT_NE(silent.back().reply().status, 200);
}

TEST_F(ConsoleTest, IsHealthyBeforeItIsReady) {
  EXPECT_EQ(get("/healthz").status, 200);
  EXPECT_EQ(get("/readyz").status, 503);
  jobs.is_ready = true;
  EXPECT_EQ(get("/readyz").status, 200);
}

TEST_F(ConsoleTest, ScrapesEveryJobThatAnswers) {
  const std::string text = get("/metrics").body;
  EXPECT_THAT(text, HasSubstr("tine_up{tine_job=\"a\"} 1\ntine_up{tine_job=\"b\"} 0\n"));
  EXPECT_THAT(text, HasSubstr(R"(tine_operator_capacity_ratio{tine_job="a",worker="0",index="0",)"
                              R"(operator="map \"a\\b\"\n"} 0.5)"));
}

TEST_F(ConsoleTest, WithNoCredentialsServesOnlyLoopbackAndItsOwnPage) {
  for (const char* host : {"localhost:1", "LocalHost", "127.0.0.1:80", "[::1]:80"}) {
    EXPECT_EQ(get("/api/jobs", fmt::format("Host: {0}\r\nOrigin: http://{0}", host)).status, 200);
  }
  for (const char* host : {"a.invalid", "localhost.a.invalid:80", "127.0.0.1.a.invalid", ":80"}) {
    expect_refusal(get("/api/jobs", fmt::format("Host: {}", host)), 403, "Host");
  }
  for (const char* origin : {"http://a.invalid", "http://localhost:2", "null"}) {
    expect_refusal(call(fmt::format("Host: localhost:1\r\nOrigin: {}", origin), ""), 403, "Origin");
  }
  EXPECT_THAT(get("/").head, HasSubstr("Content-Security-Policy: default-src 'none';"));
  EXPECT_THAT(test::error_of([] { Console({"0.0.0.0", 0}, {}, {}); }), HasSubstr("--token-file"));
  EXPECT_THAT(test::error_of([&] { Console(console->address(), {}, {}); }),
              HasSubstr("give --http a free port"));
}

TEST_F(ConsoleTest, WithTokensTellsNothingOfAJobWithoutOne) {
  const test::Scratch scratch;
  const std::string control = "control-%41-0123456789";
  const std::string reader = "reader-0123456789";
  std::ofstream(scratch / "control") << control;
  std::ofstream(scratch / "reader") << reader;
  open({scratch / "control", scratch / "reader"});

  for (const char* target :
       {"/metrics", "/api/jobs", "/api/jobs/a", "/api//jobs/a", "/%61pi/jobs/a"}) {
    expect_refusal(get(target), 401, "needs a token");
    expect_refusal(get(target, "Authorization: Bearer " + reader + "0"), 401, "that token");
    for (const std::string& token : {control, reader}) {
      EXPECT_EQ(get(target, "Host: a.invalid\r\nAuthorization: Bearer " + token).status, 200);
    }
  }
  EXPECT_THAT(get("//api/jobs/a").body, Not(HasSubstr("secret")));
  expect_refusal(call("Host: localhost", ""), 401, "needs a token");
  EXPECT_EQ(get("/").status, 200);
  EXPECT_EQ(get("/healthz").status, 200);
}

}  // namespace
}  // namespace tine::detail
