// Replies that once crashed a client, kept it asking, or were taken for something else.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "connectors/registry/src/registry_call.hpp"
#include "connectors/s3/src/bucket.hpp"
#include "refusal.hpp"
#include "scratch.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;
using testing::HasSubstr;

std::string listing_of(const std::string& inside) {
  return "<ListBucketResult>" + inside + "</ListBucketResult>";
}

std::string page_before(const std::string& token) {
  return listing_of("<IsTruncated>true</IsTruncated><NextContinuationToken>" + token +
                    "</NextContinuationToken>");
}

TEST(S3Findings, XmlCannotExhaustTheStack) {
  for (const std::string level :
       {"<a>", "<a><!--></a>-->", "<a><![CDATA[></a>]]>", "<a><?b ></a>?>"}) {
    for (const std::string asked : {"l200\n", "s200\n"}) {
      EXPECT_THAT(refusal("s3", asked + repeated(level, 200'000)), HasSubstr("nested too deeply"))
          << level;
    }
  }
  for (const std::string level :
       {"<a b='/>'>", "<a b='></a>'>", "<a><!DOCTYPE [></a>]>", "<a' b='/>'>", "</a><a><a>"}) {
    EXPECT_THAT(refusal("s3", "l200\n" + repeated(level, 100'000)), HasSubstr("retry: ")) << level;
  }
  EXPECT_THAT(refusal("s3", "l400\n" + repeated("<a>", 200'000)), HasSubstr("HTTP status 400"));
}

TEST(S3Findings, XmlHasALimitOfElements) {
  EXPECT_THAT(refusal("s3", "l200\n" + listing_of(repeated("<a/>", 300'000))),
              HasSubstr("more than 250000 elements"));
}

TEST(S3Findings, AListingThatGivesNothingNewEnds) {
  EXPECT_THAT(refusal("s3", "l200\n" + page_before("a") + "\f200\n" + page_before("b")),
              HasSubstr("does not go on"));
  int pages = 0;
  const Location folder(
      bucket_on([&](const AwsRequest& /*request*/) {
        return AwsReply{++pages < 20'000 ? 200 : 400, page_before(std::to_string(pages))};
      }),
      "a");
  EXPECT_THAT(test::error_of([&] { folder.objects(); }), HasSubstr("does not go on"));
}

TEST(S3Findings, AListingHasOnlyWhatWasAskedFor) {
  for (const std::string entry : {"<Key>other/c</Key><Size>1</Size>", "<Key>a/b/c</Key>",
                                  "<Key>a/b/c</Key><Size>-1</Size>"}) {
    EXPECT_THAT(refusal("s3", "l200\n" + listing_of("<Contents>" + entry + "</Contents>")),
                HasSubstr("its listing has"))
        << entry;
  }
}

TEST(S3Findings, AnObjectIsReadWholeAndInOrder) {
  const std::string first = "r206|one|bytes 0-1/4\nab\f";
  for (const std::string& replies :
       {std::string("r206\nab"), std::string("r206||bytes 0-1/*\nab"),
        std::string("r206||bytes 2-3/4\ncd"), std::string("r206||bytes 0-3/4\nab"),
        std::string("r206||bytes 0-1/1\nab"), first + "200|one\nabcd",
        first + "206|one|bytes 0-1/4\nab", first + "206|one|bytes 2-1/4\n"}) {
    EXPECT_THAT(refusal("s3", replies), HasSubstr("another range")) << replies;
  }
  for (const std::string next : {"206|one|bytes 2-2/3\nc", "206|two|bytes 2-3/4\ncd"})
    EXPECT_EQ(refusal("s3", first + next), "retry: s3://bucket/a/b changed while it was read");
  EXPECT_EQ(refusal("s3", "r206||bytes 0--1/0\n"), "no refusal");
}

TEST(S3Findings, AnUploadIsNotDurableUntilTheServerSaysSo) {
  EXPECT_THAT(refusal("s3", "u200|one"), HasSubstr("no UploadId"));
  const std::string begun =
      "u200\n<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>";
  EXPECT_THAT(refusal("s3", begun + "\f200"), HasSubstr("no ETag"));
  for (const std::string last : {"", "<html/>"}) {
    EXPECT_THAT(
        refusal("s3", begun + "\f200|one\f200|two\f200\n" + last + "\f200\n" + listing_of("")),
        HasSubstr("did not confirm"));
  }
}

TEST(S3Findings, ARoleHasBothKeys) {
  EXPECT_THAT(refusal("s3", "s200\n<html/>"), HasSubstr("STS gave no credentials"));
  EXPECT_THAT(refusal("s3",
                      "m200\n"
                      R"({"AccessKeyId":"a","SecretAccessKey":"","Token":""})"),
              HasSubstr("instance metadata gave no credentials"));
}

TEST(RegistryFindings, ASchemaHasAKnownType) {
  EXPECT_THAT(refusal("registry",
                      "f200\n"
                      R"({"schemaType":"XML","schema":""})"),
              HasSubstr(R"(of the type "XML")"));
  EXPECT_THAT(refusal("registry",
                      "f200\n"
                      R"({"schemaType":1,"schema":"\"int\""})"),
              HasSubstr("does not answer as a schema registry does"));
}

/// Each schema refers to one more.
std::string refusal_of_chain(std::size_t padding, int length) {
  int version = 0;
  const auto registry = registry_on("url", [&](const std::string&, const std::string&) {
    ++version;
    return RegistryHttp::Reply{
        200,
        fmt::format(R"({{"schema":"","more":"{}","references":[{{"subject":"a","version":{}}}]}})",
                    std::string(padding, ' '), std::min(version, length))};
  });
  return test::error_of([&] { registry->find(1); });
}

TEST(RegistryFindings, ReferencesAreLimitedInNumberAndSize) {
  EXPECT_EQ(refusal_of_chain(0, 1000), "no error");
  EXPECT_THAT(refusal_of_chain(0, 1001), HasSubstr("more than 1,000 others"));
  EXPECT_THAT(refusal_of_chain(1 << 20, 40), HasSubstr("more than 32 MiB"));
}

}  // namespace
}  // namespace tine::fuzz
