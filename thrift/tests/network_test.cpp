#include <gmock/gmock.h>

#include <atomic>
#include <future>

#include "certificates.hpp"
#include "frame_client.hpp"
#include "raw_client.hpp"
#include "tine/detail/thrift_network.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using namespace test;
using testing::AllOf;
using testing::HasSubstr;

/// A `read` of "size N" gives N bytes, and any other gives back what it was sent.
class EchoPeer final : public Peer {
 public:
  void deliver(std::string message) override {
    if (message == "throw") throw std::logic_error("out of order");
    const std::lock_guard lock(mutex_);
    delivered_.push_back(std::move(message));
  }
  std::optional<ShuffleChunk> pull(const ShufflePull& request) override {
    if (request.step == 0) return std::nullopt;
    return ShuffleChunk{testing::PrintToString(std::vector<std::uint64_t>{
                            request.epoch.number(), request.attempt.number(), request.step,
                            request.receiver, request.offset, request.credit}),
                        request.offset != 0};
  }
  std::string read(const std::string& request) override {
    ++reads;
    if (request.starts_with("size ")) return std::string(std::stoul(request.substr(5)), 'x');
    if (request != "hold") return request;
    released.wait(false);
    ++finished;
    return std::string(kMaxPeerBytes, 'x');
  }

  std::vector<std::string> delivered() {
    const std::lock_guard lock(mutex_);
    return delivered_;
  }
  void release() {
    released = true;
    released.notify_all();
  }

  std::atomic<int> reads = 0;
  std::atomic<int> finished = 0;
  std::atomic<bool> released = false;

 private:
  std::mutex mutex_;
  std::vector<std::string> delivered_;
};

template <class Action>
std::string retry_of(Action action) {
  try {
    action();
  } catch (const Retry& retry) {
    return retry.what();
  }
  return "no retry";
}

Tls tls_of(const Authority::Issued& files) {
  return load_tls({files.certificate, files.key, files.authority});
}

/// The parameter says whether it uses TLS.
class NetworkTest : public testing::TestWithParam<bool> {
 protected:
  static constexpr std::size_t kConnections = 4;

  NetworkTest() { network->serve("job", echo); }

  Endpoint address() const { return parse_endpoint(network->address()); }

  EchoPeer echo;
  Tls tls = GetParam() ? tls_of(Authority().issue()) : nullptr;
  std::unique_ptr<Network> network =
      thrift_network({.tls = tls, .patience = 2min, .max_connections = kConnections});
  std::unique_ptr<Peer> peer = network->connect(network->address(), "job");
};

INSTANTIATE_TEST_SUITE_P(PlainAndTls, NetworkTest, testing::Bool());

TEST_P(NetworkTest, CarriesEveryArgument) {
  peer->deliver("a\0\xff"s);
  peer->deliver("");
  EXPECT_THAT(echo.delivered(), testing::ElementsAre("a\0\xff"s, ""));
  EXPECT_FALSE(peer->pull({}).has_value());
  const ShuffleChunk chunk =
      peer->pull({Epoch(UINT64_MAX), 2, 3, 4, 1ULL << 40, UINT32_MAX}).value();
  EXPECT_EQ(chunk.bytes, "{ 18446744073709551615, 2, 3, 4, 1099511627776, 4294967295 }");
  EXPECT_TRUE(chunk.last);
  EXPECT_FALSE(peer->pull({.step = 1}).value().last);
}

TEST_P(NetworkTest, OneConnectionCarriesMoreThan100MiBEachWay) {
  std::string bytes(kMaxPeerBytes, '\0');
  for (std::size_t at = 0; at < bytes.size(); at += 251) bytes[at] = static_cast<char>(at);
  for (int call = 0; call < 30; ++call) ASSERT_TRUE(peer->read(bytes) == bytes);
}

TEST_P(NetworkTest, SizesAreLimited) {
  EXPECT_THROW(peer->deliver(std::string(kMaxPeerBytes + 1, 'x')), Error);
  EXPECT_EQ(peer->read("size " + std::to_string(3 * kMaxPeerBytes)).size(), 3 * kMaxPeerBytes);
  EXPECT_THAT(retry_of([&] { peer->read("size " + std::to_string(3 * kMaxPeerBytes + 1)); }),
              HasSubstr("limit of 12 MiB"));
}

TEST_P(NetworkTest, FailuresAreRetriesWithTheirCause) {
  EXPECT_THAT(retry_of([&] { peer->deliver("throw"); }),
              AllOf(HasSubstr(network->address()), HasSubstr("out of order")));
  EXPECT_EQ(peer->read("a"), "a");
  EXPECT_THAT(retry_of([&] { network->connect(network->address(), "other")->read("a"); }),
              HasSubstr("serves the job job, not other"));
  EXPECT_EQ(echo.reads, 1);
  EXPECT_THAT(error_of([&] { thrift_network({.listen = address()}); }), HasSubstr("--peer-listen"));
}

TEST_P(NetworkTest, StopWaitsForCallsAndItServesAgain) {
  const auto slow = network->connect(network->address(), "job");
  auto held = std::async(std::launch::async, [&] { return slow->read("hold").size(); });
  ASSERT_TRUE(eventually([&] { return echo.reads == 1; }));
  auto finished_at_stop = std::async(std::launch::async, [&] {
    network->stop();
    return echo.finished.load();
  });
  EXPECT_TRUE(eventually(
      [&] { return retry_of([&] { peer->read("a"); }).ends_with("it is not serving"); }));
  echo.release();
  EXPECT_EQ(finished_at_stop.get(), 1);
  EXPECT_EQ(held.get(), kMaxPeerBytes);

  network->serve("next", echo);
  EXPECT_THAT(retry_of([&] { slow->read("a"); }), HasSubstr("serves the job next"));
  network->serve("job", echo);
  EXPECT_EQ(peer->read("a"), "a");
}

TEST_P(NetworkTest, AConnectionOutlivesARestart) {
  EXPECT_EQ(peer->read("a"), "a");
  const Endpoint port = address();
  network.reset();
  network = thrift_network({.listen = port, .tls = tls});
  network->serve("job", echo);
  EXPECT_EQ(peer->read("b"), "b");
}

TEST_P(NetworkTest, ACallerGivesUpAndItsLateReplyHarmsNobody) {
  const auto hasty =
      thrift_network({.tls = tls, .patience = 100ms})->connect(network->address(), "job");
  while (echo.reads == 0)
    ASSERT_THAT(retry_of([&] { hasty->read("hold"); }), HasSubstr("timed out"));
  // The reply goes to a closed socket, with SIGPIPE at its default.
  echo.release();
  std::string reply;
  EXPECT_TRUE(
      eventually([&] { return retry_of([&] { reply = hasty->read("a"); }) == "no retry"; }));
  EXPECT_EQ(reply, "a");
}

TEST_P(NetworkTest, SilentClientsBlockNeitherOthersNorTheEnd) {
  std::vector<std::unique_ptr<TSocket>> silent;
  for (std::size_t i = 0; i < 3 * kConnections; ++i) {
    silent.push_back(send_raw(address(), tls ? "\x16"s : big_endian(100)));
  }
  EXPECT_EQ(peer->read("a"), "a");
  EXPECT_TRUE(is_closed_by_peer(*silent.front()));
  network.reset();
  EXPECT_TRUE(is_closed_by_peer(*silent.back()));
}

TEST(Network, AConnectionStartsWithItsVersionAndMalformedFramesCloseIt) {
  EchoPeer echo;
  const auto network = thrift_network();
  network->serve("job", echo);
  const Endpoint address = parse_endpoint(network->address());
  const auto hello = [](std::uint32_t version) {
    return framed(call_of("hello") + "\x08\0\1"s + big_endian(version) + "\x0b\0\2"s +
                  framed("job") + "\0"s);
  };
  const std::string deliver = framed(call_of("deliver") + "\x0b\0\1"s + framed("m") + "\0"s);
  const auto socket = send_raw(address, deliver + hello(99) + deliver + hello(2) + deliver);
  EXPECT_THAT(read_frame(*socket), HasSubstr("must start with hello"));
  EXPECT_THAT(read_frame(*socket), HasSubstr("version 2 of the peer protocol, not 99"));
  EXPECT_THAT(read_frame(*socket), HasSubstr("must start with hello"));
  read_frame(*socket);
  read_frame(*socket);

  for (const std::string& bytes :
       {big_endian(2 * kMaxPeerBytes), big_endian(0), framed("junk"), framed(call_of("pull"))}) {
    const auto bad = send_raw(address, hello(2) + bytes);
    read_frame(*bad);
    EXPECT_TRUE(is_closed_by_peer(*bad));
  }
  const auto liar =
      send_raw(address, framed(call_of("deliver") + "\x0b\0\1"s + big_endian(0x7fffffff)));
  EXPECT_THAT(read_frame(*liar), HasSubstr("a false size"));
  EXPECT_TRUE(is_closed_by_peer(*liar));
  EXPECT_THAT(echo.delivered(), testing::ElementsAre("m"));
}

TEST(Network, AdvertisesWhatPeersMustDial) {
  EXPECT_THAT(thrift_network({.advertise = Endpoint{"localhost", 0}})->address(),
              testing::MatchesRegex("localhost:[1-9][0-9]+"));
  EXPECT_EQ(thrift_network({.advertise = Endpoint{"::1", 5}})->address(), "[::1]:5");
}

TEST(Tls, AMismatchNamesItsCause) {
  Authority ours("ours");
  Authority theirs("theirs");
  const Authority::Issued good = ours.issue();
  Authority::Issued foreign = theirs.issue();
  foreign.authority = ours.certificate();
  const Tls nameless = tls_of(ours.issue("DNS:elsewhere.invalid"));

  const auto outcome = [](const Tls& server, const Tls& client, const char* host = "127.0.0.1") {
    EchoPeer echo;
    const auto network = thrift_network({.advertise = Endpoint{host, 0}, .tls = server});
    network->serve("job", echo);
    const auto peer =
        thrift_network({.tls = client, .patience = 2min})->connect(network->address(), "job");
    std::string failure = retry_of([&] { peer->read(std::string(1 << 20, 'x')); });
    EXPECT_EQ(echo.reads, failure == "no retry" ? 1 : 0);
    return failure;
  };
  EXPECT_EQ(outcome(tls_of(good), nameless), "no retry");
  EXPECT_EQ(outcome(tls_of(good), nameless, "localhost"), "no retry");
  EXPECT_THAT(outcome(nameless, tls_of(good)), HasSubstr("does not name 127.0.0.1"));
  EXPECT_THAT(outcome(nameless, tls_of(good), "localhost"), HasSubstr("does not name localhost"));
  EXPECT_THAT(outcome(tls_of(foreign), tls_of(good)), HasSubstr("its certificate is not trusted"));
  EXPECT_THAT(outcome(tls_of(good), tls_of(foreign)), HasSubstr("refused the certificate"));
  EXPECT_THAT(outcome(tls_of(good), nullptr), HasSubstr("it requires TLS"));
  EXPECT_THAT(outcome(nullptr, tls_of(good)), HasSubstr("it does not use TLS"));
}

TEST(Tls, ClientsWithNoCertificateDoNotCrowdOutTheOthers) {
  Authority authority;
  const Tls tls = tls_of(authority.issue());
  const auto network = thrift_network({.tls = tls, .max_connections = 4});
  const Endpoint address = parse_endpoint(network->address());
  FrameClient trusted(address, tls, {.request = 1024, .reply = 1024});
  const Deadline deadline = std::chrono::steady_clock::now() + 2min;
  trusted.open(deadline);
  // Any reply shows that the server has finished the handshake.
  const auto call = trusted.call();
  call->writeMessageBegin("none", apache::thrift::protocol::T_CALL, 0);
  call->writeFieldStop();
  call->getTransport()->flush();

  std::vector<std::unique_ptr<TSocket>> strangers;
  for (int i = 0; i < 12; ++i) strangers.push_back(send_raw(address, "\x16"));
  EXPECT_TRUE(is_closed_by_peer(*strangers[5]));
  EXPECT_FALSE(trusted.open(deadline));
}

TEST(Tls, AFileThatCannotBeUsedIsNamed) {
  Authority authority;
  const auto [certificate, key, ca] = authority.issue();
  const auto failure = [](const TlsFiles& files) { return error_of([&] { load_tls(files); }); };
  EXPECT_EQ(load_tls({}), nullptr);
  EXPECT_THAT(failure({certificate, key}), HasSubstr("--tls-ca is missing"));
  EXPECT_THAT(failure({certificate, key + "x", ca}),
              HasSubstr("--tls-key: cannot read " + key + "x: No such file"));
  EXPECT_THAT(failure({key, key, ca}), HasSubstr("not a usable PEM certificate"));
  EXPECT_THAT(failure({certificate, authority.issue().key, ca}), HasSubstr("key of --tls-cert"));
  EXPECT_THAT(failure({certificate, key, key}), HasSubstr("not a file of PEM certificates"));
}

}  // namespace
}  // namespace tine::detail
