#include "token.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <boost/beast/core/detail/base64.hpp>
#include <fstream>

#include "reading.hpp"
#include "tine/detail/recent_log.hpp"
#include "writing.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using detail::kafka::parse_token;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string base64url(std::string_view bytes) {
  std::string text(2 * bytes.size() + 4, ' ');
  text.resize(boost::beast::detail::base64::encode(text.data(), bytes.data(), bytes.size()));
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

/// Unsigned, which is what Kafka takes unless it is given a validator.
std::string web_token(Time expires) {
  return base64url(R"({"alg":"none"})") + "." +
         base64url(
             fmt::format(R"({{"sub":"tine?>>","exp":{}}})", expires.time_since_epoch() / 1s)) +
         ".";
}

Time from_now(Duration time) {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) + time;
}

TEST(KafkaToken, IsReadHoweverItWasSaved) {
  const Time now(1000s);
  const std::string web = web_token(now + 70s);
  for (const std::string& text : {web, web + "\r\n", "\xEF\xBB\xBF\n " + web + "\n\n",
                                  R"({"access_token": ")" + web + R"(", "expires_in": 9})"}) {
    EXPECT_EQ(parse_token(text, now).value, web);
    EXPECT_EQ(parse_token(text, now).expires, now + 70s);
  }
  EXPECT_EQ(parse_token(R"({"access_token": "a", "expires_in": "9"})", now).expires, now + 9s);
  EXPECT_TRUE(parse_token("opaque", now).is_undated);

  for (const auto& [text, cause] : KafkaProperties{{" \n", "empty"},
                                                   {"Bearer secret", "one word"},
                                                   {R"({"error": "secret"})", "access_token"},
                                                   {R"({"secret)", "access_token"},
                                                   {web_token(now), "expired"}}) {
    EXPECT_THAT(error_of([&, &text = text] { parse_token(text, now); }),
                AllOf(HasSubstr(cause), Not(HasSubstr("secret"))));
  }
}

TEST(KafkaToken, PropertiesThatCannotWorkAreRefused) {
  const Scratch scratch;
  const std::string bearer = "security.protocol=sasl_ssl\nsasl.mechanism=OAUTHBEARER\n";
  const std::string file = "sasl.oauthbearer.token.file=a\n";
  for (const auto& [text, cause] :
       KafkaProperties{{bearer, "needs one source of tokens"},
                       {bearer + file + "sasl.oauthbearer.token.command=b", "needs one source"},
                       {file, "only with sasl.mechanism=OAUTHBEARER"},
                       {bearer + file + "sasl.oauthbearer.extensions=a", "NAME=VALUE"},
                       {"sasl.oauthbearer.metadata.authentication.type=?", "librdkafka"}}) {
    std::ofstream(scratch / "properties") << text;
    EXPECT_THAT(error_of([&] { detail::check_kafka_settings({scratch / "properties"}); }),
                HasSubstr(cause));
  }
}

TEST(KafkaToken, IsRenewedFromAFileOrACommandAndAFailureIsRetriedWhileItLasts) {
  const std::string listener = free_address();
  // It closes a connection whose token has expired.
  const PrivateBroker broker(fmt::format(R"(
listeners=SASL://{}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT
sasl.enabled.mechanisms=OAUTHBEARER
connections.max.reauth.ms=3600000
listener.name.sasl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";)",
                                         listener));
  const Scratch scratch;
  const std::string token = scratch / "token";
  const auto issue = [&](const std::string& text) {
    std::ofstream(token + ".new") << text << '\n';
    std::filesystem::rename(token + ".new", token);
  };
  const auto failures = [] {
    return std::ranges::count_if(detail::recent_problems(), [](const auto& problem) {
      return problem.message.find("cannot get a token") != std::string::npos;
    });
  };

  for (const std::string& source : {"file=" + token, "command=cat '" + token + "'"}) {
    SCOPED_TRACE(source);
    const KafkaTopic topic({.broker = broker.address()});
    const std::string address = "kafka://" + listener + "/" + topic.name();
    const detail::KafkaSettings settings{scratch / "properties"};
    std::ofstream(settings.properties_file)
        << "security.protocol=sasl_plaintext\nsasl.mechanism=OAUTHBEARER\n"
        << "sasl.oauthbearer.extensions=logicalCluster=lkc-1, pool=p\n"
        << "sasl.oauthbearer.token." << source;
    std::filesystem::remove(token);
    EXPECT_THAT([&] { Reading(address, {.settings = settings}); },
                testing::ThrowsMessage<Error>(
                    AllOf(HasSubstr("cannot get a token for Kafka"), Not(HasSubstr(token)))));
    issue("not-a-web-token");
    EXPECT_THAT([&] { Reading(address, {.settings = settings}); },
                testing::ThrowsMessage<Error>(AllOf(HasSubstr("refused the credentials"),
                                                    Not(HasSubstr("not-a-web-token")))));

    const Time first_end = from_now(8s);
    issue(web_token(first_end));
    Reading reading(address, {.settings = settings});
    const auto failed_before = failures();
    std::filesystem::remove(token);
    ASSERT_TRUE(reading.until([&] { return failures() > failed_before; }));
    issue(web_token(from_now(1h)));
    ASSERT_TRUE(reading.until([&] { return from_now(0s) > first_end; }));

    const auto sink = detail::make_kafka_sink(address, new_sink_options(), settings);
    open(*sink);
    write(*sink, rows(1, {"after"}));
    ASSERT_TRUE(reading.until_count(1));
    EXPECT_THAT(reading.values(), testing::ElementsAre("after"));
  }
}

}  // namespace
}  // namespace tine::test
