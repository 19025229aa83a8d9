#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <fstream>

#include "reading.hpp"
#include "writing.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Writes a self-signed NAME.crt, its NAME.key, and both in NAME.pem.
void make_certificate(const std::filesystem::path& stem) {
  const auto command = fmt::format(
      "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={1} -addext "
      "subjectAltName=IP:127.0.0.1,DNS:127.0.0.1,DNS:localhost -keyout '{0}.key' -out '{0}.crt' "
      "2>/dev/null && cat '{0}.key' '{0}.crt' >'{0}.pem'",
      stem.string(), stem.filename().string());
  ASSERT_EQ(std::system(command.c_str()), 0);
}

/// Many cases to a broker, because it takes seconds to start.
void expect_right_credentials_work_and_wrong_ones_fail(const char* flags, const char* mechanism) {
  const Scratch scratch;
  const std::string home = scratch.path();
  for (const char* name : {"broker", "client", "stranger"}) make_certificate(scratch / name);
  const std::string tls = free_address();
  const std::string mutual = free_address();
  const std::string sasl = free_address();
  const PrivateBroker broker(fmt::format(R"(
listeners=TLS://{1},MUTUAL://{2},SASL://{3}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={0}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={0}/client.crt
listener.name.mutual.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_reader="sesame";
listener.name.sasl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
scram.user=SCRAM-SHA-256=[name=reader,password=sesame])",
                                         home, tls, mutual, sasl),
                             flags);
  const KafkaTopic topic({.broker = broker.address()});

  const auto settings = [&](const std::string& properties) {
    std::ofstream(scratch / "kafka.properties") << properties;
    // Longer than the test may take, so a failure that waits for it cannot pass.
    return detail::KafkaSettings{scratch / "kafka.properties", 1h};
  };
  const auto address = [&](const std::string& at) { return "kafka://" + at + "/" + topic.name(); };
  const auto trusting = [&](const char* whom, const char* protocol = "ssl") {
    return fmt::format("security.protocol={}\nssl.ca.location={}/{}.crt\n", protocol, home, whom);
  };
  const auto showing = [&](const char* whose) {
    return trusting("broker") +
           fmt::format("ssl.certificate.location={0}/{1}.crt\nssl.key.location={0}/{1}.key", home,
                       whose);
  };
  const auto login = [&](const char* password) {
    return trusting("broker", "sasl_ssl") +
           fmt::format("sasl.mechanism={}\nsasl.username=reader\nsasl.password={}", mechanism,
                       password);
  };

  const std::vector<std::array<std::string, 2>> accepted = {
      {tls, trusting("broker")},
      {mutual, showing("client")},
      {sasl, login("sesame")},
  };
  int written = 0;
  for (const auto& [at, properties] : accepted) {
    SCOPED_TRACE(properties);
    const auto sink =
        detail::make_kafka_sink(address(at), new_sink_options(), settings(properties));
    open(*sink);
    write(*sink, rows(1, numbered("v", written, written + 1)));
    Reading reading(address(at), {.settings = settings(properties)});
    ASSERT_TRUE(reading.until_count(static_cast<std::size_t>(++written)));
    EXPECT_EQ(reading.values(), numbered("v", 0, written));
  }

  const std::vector<std::array<std::string, 3>> refused = {
      {tls, trusting("stranger"), "TLS with Kafka failed"},
      {mutual, trusting("broker"), "TLS with Kafka failed"},
      {mutual, showing("stranger"), "TLS with Kafka failed"},
      {sasl, login("hunter2"), "refused the credentials"},
  };
  for (const auto& attempt : refused) {
    SCOPED_TRACE(attempt[1]);
    const auto at = address(attempt[0]);
    const auto fails =
        testing::ThrowsMessage<Error>(AllOf(HasSubstr(attempt[2]), Not(HasSubstr("hunter2"))));
    EXPECT_THAT([&] { Reading(at, {.settings = settings(attempt[1])}); }, fails);
    const auto sink = detail::make_kafka_sink(at, new_sink_options(), settings(attempt[1]));
    EXPECT_THAT([&] { open(*sink); }, fails);
  }
}

TEST(KafkaSecurity, TlsAndPlain) { expect_right_credentials_work_and_wrong_ones_fail("", "PLAIN"); }

// librdkafka before 2.6.1 repeats its nonce, which this Kafka lets pass and current ones refuse.
TEST(KafkaSecurity, TlsAndScram) {
  expect_right_credentials_work_and_wrong_ones_fail("--version 3.8.0", "SCRAM-SHA-256");
}

}  // namespace
}  // namespace tine::test
