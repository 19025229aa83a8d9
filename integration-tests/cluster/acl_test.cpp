// A cluster on a broker that grants only what `check` prints.
#include <fmt/core.h>

#include <fstream>

#include "cluster.hpp"
#include "tine/detail/kafka.hpp"

namespace tine::test {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

class ClusterWithAcls : public ClusterTest {
 protected:
  ClusterWithAcls() {
    log_broker = listener;
    std::ofstream(scratch / "login") << "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\n"
                                        "sasl.username=NAME\nsasl.password=sesame";
    job = {"test-job", "--param=job=rows", "--source=in=kafka://" + listener + "/" + in.name(),
           "--sink=out=kafka://" + listener + "/" + out.name(),
           "--kafka-properties=" + (scratch / "login").string()};
  }

  Outcome check(const Words& flags = {}) const {
    Words words = command("a", flags);
    words[1] = "check";
    return run(words);
  }

  /// Runs the commands that follow the heading, as an administrator.
  void obey(const std::string& printed, const std::string& heading) const {
    const Words lines = lines_of(printed.substr(printed.find(heading)));
    ASSERT_TRUE(lines.at(1).starts_with("  ")) << printed;
    for (auto line = lines.begin() + 1; line != lines.end() && line->starts_with("  "); ++line) {
      std::string own = *line;
      run_script("kafka",
                 "tool " + own.replace(own.find(listener), listener.size(), broker.address()));
    }
  }

  const std::string listener = free_address();
  const PrivateBroker broker{fmt::format(R"(
listeners=SASL://{}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_NAME="sesame";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS)",
                                         listener)};
  const KafkaTopic in{{.broker = broker.address()}};
  const KafkaTopic out{{.broker = broker.address()}};
};

TEST_F(ClusterWithAcls, RunsOnWhatCheckPrintsWhetherOrNotItMayCreateTopics) {
  const Words rows{row(1, "a"), row(2, "b"), row(3, "c")};
  in.append(rows);
  EXPECT_EQ(in.group_offset("tine-test-job"), std::nullopt);
  const Outcome denied = check();
  expect_failure(denied, {"grant this client the access"});
  obey(denied.out, "If Kafka has ACLs");

  const Outcome no_topics = check();
  expect_failure(no_topics, {"cannot create Kafka topic 'tine-"});
  obey(no_topics.out, "Or create those beforehand");
  const Words uuid{"--uuid", no_topics.out.substr(no_topics.out.find("--uuid ") + 7, 36)};
  const Outcome ready = check(uuid);
  EXPECT_EQ(ready.code, 0) << ready.err;
  EXPECT_THAT(ready.out, testing::Not(HasSubstr("kafka-topics.sh")));

  catch_up({"a", "b"}, uuid);
  EXPECT_EQ(sorted(out.values()), rows);
  EXPECT_EQ(in.group_offset("tine-test-job"), 3);
  expect_failure(check({"--uuid", std::string(32, 'a')}), {"fixed the UUID at " + uuid[1]});

  // Trimming takes two snapshots, so it is asked for directly.
  const auto log =
      detail::kafka_log("kafka://" + listener, {scratch / "login"})("test-job", uuid[1]);
  log->open(1, [] { return false; })->trim(1);

  // Another job cannot take over the first one's log.
  path = unique_zookeeper_path();
  expect_failure(run(command("c", uuid)), {"holds the batches of an earlier job"});

  path = unique_zookeeper_path();
  obey(no_topics.out, "It needs these too");
  catch_up({"d", "e"}, {"--republish=yes"});
  EXPECT_THAT(out.values(), SizeIs(6));
}

}  // namespace
}  // namespace tine::test
