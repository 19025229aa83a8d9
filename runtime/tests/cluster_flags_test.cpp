#include <gmock/gmock.h>

#include <fstream>

#include "addresses.hpp"
#include "flags.hpp"
#include "scratch.hpp"

// Parsing opens no socket and looks up no name.
namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using testing::HasSubstr;
using Words = std::vector<std::string>;

Flags embedded(Words words) {
  words.insert(words.end(), {"--data", "d"});
  return parse_flags(words);
}

Flags clustered(Words words) {
  words.insert(words.end(),
               {"--cluster=zk://z:1/p", "--delta-log=kafka://k:1", "--snapshots=file:s"});
  return embedded(words);
}

TEST(ClusterFlags, AllAreInTheConfigFileAndTheHelp) {
  const Words lines{"cluster = zk://a:1,b:2/p",
                    "delta-log = kafka://k:1",
                    "snapshots = file:s",
                    "workers = 3",
                    "session-timeout = 2s",
                    "cluster-credentials = secret",
                    "peer-listen = 0.0.0.0:7001",
                    "advertise = here:8001",
                    "tls-cert = c",
                    "tls-key = k",
                    "tls-ca = a",
                    "insecure = true"};
  const test::Scratch scratch;
  for (const std::string& line : lines) {
    std::ofstream(scratch / "conf", std::ios::app) << line << '\n';
    EXPECT_THAT(flags_help(), HasSubstr("--" + line.substr(0, line.find('='))));
  }
  const Flags flags = embedded({"--config", scratch / "conf", "--workers", "4"});
  const ClusterFlags& cluster = flags.cluster.value();
  EXPECT_EQ(cluster.address, "zk://a:1,b:2/p");
  EXPECT_EQ(cluster.log, "kafka://k:1");
  EXPECT_EQ(cluster.snapshots, "file:s");
  EXPECT_EQ(cluster.workers, 4U);
  EXPECT_EQ(cluster.session_timeout, 2s);
  EXPECT_EQ(cluster.credentials, "secret");
  EXPECT_EQ(cluster.peer_listen, (Endpoint{"0.0.0.0", 7001}));
  EXPECT_EQ(cluster.advertise, (Endpoint{"here", 8001}));
  EXPECT_EQ(flags.tls.certificate / flags.tls.key / flags.tls.authority, "c/k/a");
  EXPECT_TRUE(flags.insecure);
}

TEST(ClusterFlags, Defaults) {
  EXPECT_FALSE(embedded({}).cluster.has_value());
  const ClusterFlags cluster = clustered({}).cluster.value();
  EXPECT_EQ(cluster.workers, 1U);
  EXPECT_EQ(cluster.session_timeout, 10s);
  EXPECT_EQ(cluster.peer_listen, (Endpoint{"127.0.0.1", 0}));
  EXPECT_EQ(clustered({"--listen=[::1]:7000"}).cluster->peer_listen, (Endpoint{"::1", 0}));
}

TEST(ClusterFlags, GoTogether) {
  for (const char* flag :
       {"--delta-log=kafka://k:1", "--snapshots=file:s", "--workers=1", "--session-timeout=2s",
        "--cluster-credentials=f", "--peer-listen=0", "--advertise=h"}) {
    EXPECT_THAT(error_of([&] { embedded({flag}); }), HasSubstr("need --cluster")) << flag;
  }
  EXPECT_THAT(error_of([] {
                embedded({"--cluster=zk://z:1/p", "--snapshots=file:s"});
              }),
              HasSubstr("needs --delta-log"));
  EXPECT_THAT(error_of([] {
                embedded({"--cluster=zk://z:1/p", "--delta-log=kafka://k:1"});
              }),
              HasSubstr("needs --snapshots"));
  for (const Words& words :
       {Words{"--insecure", "--listen=0.0.0.0:1"}, Words{"--insecure", "--peer-listen=[::]:1"},
        Words{"--advertise=0.0.0.0"}}) {
    EXPECT_THAT(error_of([&] { clustered(words); }), HasSubstr("give --advertise"));
  }
}

TEST(ClusterFlags, AddressesAreCheckedBeforeAnythingConnects) {
  const auto bind = [](const std::string& zk, const std::string& log, const std::string& files) {
    return bind_cluster(embedded(
        {"--cluster", zk, "--delta-log", log, "--snapshots", files, "--workers=3", "--param=a=1"}));
  };
  const std::string zk = "zk://127.0.0.1:1,127.0.0.1:2/jobs/words";
  const std::string log = "kafka://127.0.0.1:1";
  const ClusterOptions options = bind(zk, log, "file:///shared");
  EXPECT_EQ(options.path, "/jobs/words");
  EXPECT_EQ(options.snapshots.string(), "/shared");
  EXPECT_EQ(options.workers, 3U);
  EXPECT_THAT(options.shared_flags.at("--param"), testing::ElementsAre(testing::Pair("a", "1")));
  EXPECT_THAT(error_of([&] { bind("zk://127.0.0.1:1", log, "file:s"); }), HasSubstr("--cluster: "));
  EXPECT_THAT(error_of([&] { bind(zk, "file:log", "file:s"); }), HasSubstr("--delta-log: "));
  EXPECT_THAT(error_of([&] { bind(zk, log, "file:"); }), HasSubstr("--snapshots: "));
}

TEST(SecurityFlags, ListeningBeyondLoopbackNeedsTlsOrConsent) {
  for (const std::string host : {"0.0.0.0", "0", "[::]", "192.0.2.1", "127.0.0.1.invalid"}) {
    for (const std::string flag : {"--listen", "--peer-listen"}) {
      const auto outcome = [&](const char* more) {
        return error_of([&] { clustered({flag, host + ":1", "--advertise=h", more}); });
      };
      EXPECT_THAT(outcome("--threads=1"), HasSubstr(flag + " " + host + ":1 would let anyone"));
      EXPECT_EQ(outcome("--insecure"), "no error");
      EXPECT_EQ(outcome("--tls-cert=c"), "no error");
    }
  }
  for (const char* address : {"1", "127.1.2.3:1", "localhost:1", "[::1]:1"}) {
    EXPECT_NO_THROW(embedded({"--listen", address}));
  }
}

TEST(SecurityFlags, ATokenBeyondLoopbackNeedsTlsOrConsent) {
  for (const char* token : {"--token-file=t", "--read-token-file=t"}) {
    for (const char* port : {"--listen=0.0.0.0:1", "--http=0.0.0.0:2"}) {
      EXPECT_THAT(error_of([&] { embedded({port, token}); }), HasSubstr("in the clear"));
      EXPECT_NO_THROW(embedded({port, token, "--insecure"}));
      EXPECT_NO_THROW(embedded({port, token, "--tls-cert=c", "--tls-key=k", "--tls-ca=a"}));
    }
  }
  EXPECT_THAT(error_of([] {
                embedded({"--http=0.0.0.0:2", "--insecure"});
              }),
              HasSubstr("--http 0.0.0.0:2 would let anyone"));
}

TEST(SavepointFlags, AreReadAndChecked) {
  const EngineOptions engine =
      embedded({"--from-savepoint=s", "--republish=No", "--drop-state=a", "--drop-state=b"}).engine;
  EXPECT_EQ(engine.savepoint.string(), "s");
  EXPECT_EQ(engine.republish, false);
  EXPECT_THAT(engine.drop_states, testing::ElementsAre("a", "b"));
  EXPECT_EQ(embedded({"--republish=yes"}).engine.republish, true);
  EXPECT_THAT(error_of([] { embedded({"--republish=maybe"}); }), HasSubstr("yes or no"));
  EXPECT_THAT(error_of([] { embedded({"--inactive"}); }), HasSubstr("needs --listen"));
}

}  // namespace
}  // namespace tine::detail
