// What S3, the servers of its credentials and a schema registry reply. No socket is opened.
#include <boost/algorithm/string.hpp>

#include "connectors/registry/src/registry_call.hpp"
#include "connectors/s3/src/aws_credentials.hpp"
#include "connectors/s3/src/bucket.hpp"
#include "samples.hpp"
#include "tine/detail/avro_schema.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;

/// Gives its replies round and round. A form feed parts them, and each is a line
/// STATUS|ETAG|CONTENT-RANGE and then a body.
class CannedReplies {
 public:
  explicit CannedReplies(std::string_view text) {
    Inputs all;
    for (const std::string& one : boost::split(all, text, boost::is_any_of("\f"))) {
      const std::size_t end = std::min(one.find('\n'), one.size());
      Inputs head;
      boost::split(head, one.substr(0, end), boost::is_any_of("|")).resize(3);
      replies_.push_back({std::strtol(head[0].c_str(), nullptr, 10),
                          one.substr(std::min(end + 1, one.size())), head[1], head[2]});
    }
  }

  AwsReply next() {
    insist(given_ < 2000, "requests come to an end");
    return replies_[given_++ % replies_.size()];
  }

 private:
  std::vector<AwsReply> replies_;
  std::size_t given_ = 0;
};

/// The first byte says what is asked.
void ask_s3(std::string_view bytes) {
  ByteReader in(bytes);
  const auto asked = in.byte();
  CannedReplies replies(in.rest());
  int waits = 0;
  const auto bucket = bucket_on([&](const AwsRequest& request) {
    waits = 0;
    // The end of an upload that is given up has a deadline of its own.
    const bool gives_up = asked == 'u' && request.method == "DELETE";
    return gives_up ? AwsReply{204} : replies.next();
  });
  // It is asked once before each request and once after a failure, and then through the back-off.
  const Location place = Location(bucket, "a/b").until([&] { return ++waits > 1; });
  if (asked == 'l') {
    for (const auto& [name, size] : place.objects()) insist(!name.empty(), "an object has a name");
  } else if (asked == 'f') {
    place.folders();
  } else if (asked == 'r') {
    place.get();
  } else if (asked == 'd') {
    place.remove("c");
  } else if (asked == 'u') {
    static const std::string kTwoParts((std::size_t{8} << 20) + 1, 'x');
    place.put(kTwoParts);
  } else if (asked == 's' || asked == 'm') {
    const AwsKeys keys =
        asked == 's' ? keys_from_sts(replies.next()) : keys_from_metadata(replies.next().body);
    insist(!keys.id.empty() && !keys.secret.empty(), "a role has both keys");
  } else {
    throw Error("nothing is asked");
  }
}

Inputs s3_seeds() {
  const auto tag = [](const std::string& name, const std::string& inside) {
    return "<" + name + ">" + inside + "</" + name + ">";
  };
  const auto page = [&](const std::string& inside) {
    return "200\n<?xml version=\"1.0\"?>\n<ListBucketResult xmlns=\"http://a.invalid/\">" + inside +
           "<Delimiter/></ListBucketResult>";
  };
  const auto object = [&](const std::string& key, const std::string& size) {
    return tag("Contents", tag("Key", key) + tag("Size", size));
  };
  const std::string missing =
      "404\n" + tag("Error", tag("Code", "NoSuchKey") + tag("Message", "no"));
  const std::string parts = "u200\n" + tag("InitiateMultipartUploadResult", tag("UploadId", "1")) +
                            "\f200|one\f200|two\f";
  return {
      "l" +
          page(object("a/b/c&amp;&#233;", "3") + tag("IsTruncated", "true") +
               tag("NextContinuationToken", "1")) +
          "\f" + page("<!-- last -->" + object("<![CDATA[a/b/d]]>", "0")),
      "f" + page(tag("Prefix", "a/b/") + tag("CommonPrefixes", tag("Prefix", "a/b/c/"))),
      "r206|one|bytes 0-1/3\nab\f206|one|bytes 2-2/3\nc",
      "r200\nabc",
      "r416",
      "r" + missing,
      "d" + missing,
      parts + "200\n" + tag("CompleteMultipartUploadResult", ""),
      parts + missing + "\f" + page(object("a/b", "8388609")),
      "s200\n" + tag("AssumeRoleWithWebIdentityResponse",
                     tag("AssumeRoleWithWebIdentityResult",
                         tag("Credentials", tag("AccessKeyId", "a") + tag("SecretAccessKey", "b") +
                                                tag("SessionToken", "c")))),
      "m200\n"
      R"({"AccessKeyId":"a","SecretAccessKey":"b","Token":"c"})"};
}

/// The first byte says what is asked.
void ask_registry(std::string_view bytes) {
  ByteReader in(bytes);
  const auto asked = in.byte();
  CannedReplies replies(in.rest());
  const auto registry = registry_on(
      "http://a.invalid", [&](const std::string& /*path*/, const std::string& /*body*/) {
        AwsReply reply = replies.next();
        return RegistryHttp::Reply{reply.status, std::move(reply.body)};
      });
  const SchemaText own{.text = "{}", .imports = {{.text = "{}", .name = "import"}}};
  if (asked == 'f') {
    const auto found = registry->find(1);
    insist(found->type <= SchemaText::Type::protobuf, "a schema has a known type");
    if (found->type == SchemaText::Type::avro) parse_avro_schema(*found);
  } else if (asked == 's') {
    registry->subjects();
  } else if (asked == 'a') {
    registry->add("subject", own);
  } else if (asked == 'c') {
    registry->check("subject", own);
  } else {
    throw Error("nothing is asked");
  }
}

Inputs registry_seeds() {
  const std::string version =
      "200\n"
      R"({"id":1,"version":2})";
  const std::string missing =
      "\f404\n"
      R"({"error_code":40401,"message":"no"})";
  const std::string verdict =
      "\f200\n"
      R"({"is_compatible":true,"messages":["a"]})";
  const std::string references = R"(,"references":[{"name":"F","subject":"f","version":1}]})";
  return {
      "f200\n"
      R"({"schema":"[\"null\",\"F\"]")" +
          references + "\f200\n" + R"({"schema":"{\"type\":\"fixed\",\"name\":\"F\",\"size\":1}")" +
          references,
      "f200\n"
      R"({"schemaType":"JSON","schema":"{}","references":null})",
      "s200\n"
      R"(["a-value","b"])",
      "a" + version,
      "a" + version + missing + "\f" + version + missing + verdict + verdict + "\f" + version +
          "\f" + version,
      "c" + version + missing + "\f405" + verdict};
}

}  // namespace

std::vector<Target> server_targets() {
  return {{"s3", ask_s3, s3_seeds}, {"registry", ask_registry, registry_seeds}};
}

}  // namespace tine::fuzz
