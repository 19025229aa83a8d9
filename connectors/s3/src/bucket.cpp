#include "bucket.hpp"

#include <fmt/core.h>

#include <boost/property_tree/xml_parser.hpp>
#include <random>
#include <thread>

#include "aws_credentials.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/detail/local_path.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/s3.hpp"
#include "tine/detail/storage_failure.hpp"

namespace tine::detail {
namespace {

using boost::property_tree::ptree;

/// Of an upload's parts, and of the ranges that are read.
constexpr std::size_t kPartBytes = std::size_t{8} << 20;
/// An upload may have 10,000 parts, so each so many are larger than those before.
constexpr std::size_t kPartsOfOneSize = 1000;
/// A bucket with many delete markers gives pages that have no objects.
constexpr std::size_t kMostEmptyPages = 10'000;
constexpr int kS3Attempts = 8;
constexpr std::chrono::milliseconds kFirstBackOff{50};

bool has_only(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           others.find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

bool has_code(const AwsReply& reply, std::string_view code) {
  return !reply.is_good() &&
         reply.body.find(fmt::format("<Code>{}</Code>", code)) != std::string::npos;
}

bool is_passing(const AwsReply& reply) {
  return (reply.status >= 500 && reply.status != 501) || reply.status == 429 ||
         reply.status == 408 || has_code(reply, "RequestTimeout") ||
         has_code(reply, "XAmzContentSHA256Mismatch") || has_code(reply, "BadDigest");
}

/// The whole object's size. Nothing unless the reply has some of its bytes from `offset` on.
std::optional<std::uint64_t> object_size_in(const AwsReply& reply, std::uint64_t offset) {
  constexpr long kPartial = 206;
  const std::string_view range = reply.content_range;
  if (reply.status != kPartial || (reply.body.empty() && range.ends_with("/0")))
    return offset == 0 ? std::optional(reply.body.size()) : std::nullopt;
  const std::uint64_t end = offset + reply.body.size();
  const std::string start = fmt::format("bytes {}-{}/", offset, end - 1);
  std::uint64_t size = 0;
  const bool fits = end > offset && range.starts_with(start) &&
                    parse_number(range.substr(start.size()), size) && end <= size;
  return fits ? std::optional(size) : std::nullopt;
}

struct S3Call {
  const char* method;
  std::string name;
  /// In the order of their names.
  std::string query;
  std::string_view body;
  std::vector<std::string> headers;
  /// Whether a reply that is no success is an answer all the same.
  std::function<bool(const AwsReply&)> accepts;
};

class Bucket final : public ObjectStore {
 public:
  explicit Bucket(std::string name, S3StandIn stand_in = nullptr)
      : name_(std::move(name)),
        stand_in_(std::move(stand_in)),
        region_(aws_variable({"AWS_REGION", "AWS_DEFAULT_REGION"}).value_or("us-east-1")),
        credentials_(region_) {
    if (!has_only(region_, "-_")) throw Error("AWS_REGION must be a name such as eu-west-1");
    const auto endpoint = aws_endpoint({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
    // AWS's certificates do not cover a name with a dot.
    url_ = endpoint               ? *endpoint + "/" + name_
           : has_only(name_, "-") ? fmt::format("https://{}.s3.{}.amazonaws.com", name_, region_)
                                  : fmt::format("https://s3.{}.amazonaws.com/{}", region_, name_);
  }

  std::string address(const std::string& name) const override {
    return "s3://" + name_ + (name.empty() ? "" : "/") + name;
  }

  std::unique_ptr<Upload> create(const std::string& name, const Cancelled& cancelled) override;

  bool read(const std::string& name, const TakeBytes& take, const Cancelled& cancelled) override {
    constexpr long kBeyondItsEnd = 416;
    // Its size and ETag.
    std::pair<std::uint64_t, std::string> version;
    for (std::uint64_t offset = 0;;) {
      const AwsReply reply = call(
          {.method = "GET",
           .name = name,
           .headers = {fmt::format("Range: bytes={}-{}", offset, offset + kPartBytes - 1)},
           .accepts =
               [&](const AwsReply& one) {
                 return offset == 0 && (has_code(one, "NoSuchKey") || one.status == kBeyondItsEnd);
               }},
          cancelled);
      if (!reply.is_good()) return reply.status == kBeyondItsEnd;
      const auto size = object_size_in(reply, offset);
      if (!size) {
        throw StorageFailure(
            fmt::format("{}: the server gave another range than the one from byte {}; check "
                        "AWS_ENDPOINT_URL and any proxy",
                        address(name), offset));
      }
      if (offset == 0) version = {*size, reply.etag};
      if (version != std::pair(*size, reply.etag))
        throw Retry(address(name) + " changed while it was read");
      take(reply.body);
      offset += reply.body.size();
      if (offset == *size) return true;
    }
  }

  ObjectSizes list(const std::string& folder, bool is_deep, const Cancelled& cancelled) override {
    const std::string prefix = folder.empty() ? "" : folder + "/";
    ObjectSizes found;
    // Those since the last page that had a new name.
    std::set<std::string> tokens;
    for (std::string token;;) {
      const std::string query =
          fmt::format("{}{}list-type=2&prefix={}",
                      token.empty() ? "" : "continuation-token=" + aws_escaped(token) + "&",
                      is_deep ? "" : "delimiter=%2F&", aws_escaped(prefix));
      const ptree reply = call({.method = "GET", .query = query}, cancelled).xml();
      // An empty listing would say that the job has never run.
      const auto page = reply.get_child_optional("ListBucketResult");
      if (!page)
        throw StorageFailure(address(folder) + ": what answered is not S3; check AWS_ENDPOINT_URL");
      const std::size_t known = found.size();
      for (const auto& [tag, entry] : *page) {
        const bool is_object = tag == "Contents";
        if (!is_object && tag != "CommonPrefixes") continue;
        const std::string name = entry.get(is_object ? "Key" : "Prefix", "");
        const bool is_marker = is_object && name.ends_with('/');
        std::uint64_t size = 0;
        if (!name.starts_with(prefix) ||
            (is_object && !is_marker && !parse_number(entry.get("Size", ""), size))) {
          throw StorageFailure(fmt::format(
              "{}: its listing has {}, which is outside it or has no size; check AWS_ENDPOINT_URL",
              address(folder), in_quotes(name.substr(0, 300))));
        }
        if (name.size() > prefix.size() && !is_marker) found[name.substr(prefix.size())] = size;
      }
      if (page->get("IsTruncated", "") != "true") return found;
      if (found.size() > known) tokens.clear();
      token = page->get("NextContinuationToken", "");
      if (token.empty() || !tokens.insert(token).second || tokens.size() > kMostEmptyPages)
        throw StorageFailure(address(folder) + ": its listing does not go on");
    }
  }

  void remove(const std::string& folder, const std::string& name,
              const Cancelled& cancelled) override {
    call({.method = "DELETE",
          .name = folder + (folder.empty() ? "" : "/") + name,
          .accepts = [](const AwsReply& reply) { return has_code(reply, "NoSuchKey"); }},
         cancelled);
  }

  /// Tries again for some seconds, with longer pauses each time, while the server is away or busy.
  AwsReply call(const S3Call& asked, const Cancelled& cancelled) try {
    for (int attempt = 1;; ++attempt) {
      try {
        if (cancelled()) throw Retry("the job no longer waits for it");
        return call_once(asked, attempt == 1, cancelled);
      } catch (const Retry& trouble) {
        if (attempt == kS3Attempts || cancelled())
          throw Retry(fmt::format("{}: {}", address(asked.name), trouble.what()));
      }
      const auto longest = kFirstBackOff * (1 << attempt);
      const auto until = std::chrono::steady_clock::now() +
                         std::chrono::milliseconds(std::random_device()() % longest.count());
      while (std::chrono::steady_clock::now() < until && !cancelled())
        std::this_thread::sleep_for(kFirstBackOff);
    }
  } catch (const StorageFailure& failure) {
    throw StorageFailure(fmt::format("{}: {}", address(asked.name), failure.what()));
  }

 private:
  AwsReply call_once(const S3Call& asked, bool is_first, const Cancelled& cancelled) {
    AwsRequest request{
        asked.method,
        url_ + "/" + aws_escaped(asked.name, "/") + (asked.query.empty() ? "" : "?") + asked.query,
        asked.headers,
        asked.body,
        stand_in_ ? std::nullopt : std::optional(credentials_.keys(cancelled)),
        region_};
    if (request.method.starts_with('P'))
      request.headers.emplace_back("Content-Type: application/octet-stream");
    AwsReply reply = stand_in_ ? stand_in_(request) : send_to_aws(request, cancelled);
    // The end of an upload may fail after its status has been sent.
    const bool has_failed_late =
        request.method == "POST" && reply.is_good() && reply.xml().count("Error") > 0;
    if (is_passing(reply) || has_failed_late) throw Retry(reply.problem());
    if (reply.is_good() || (asked.accepts && asked.accepts(reply))) return reply;
    if (is_first && (reply.status == 403 || has_code(reply, "ExpiredToken"))) {
      credentials_.forget();
      throw Retry(reply.problem());
    }
    const bool is_elsewhere =
        reply.status / 100 == 3 || has_code(reply, "AuthorizationHeaderMalformed");
    throw StorageFailure(reply.problem() + (is_elsewhere ? "; check AWS_REGION" : ""));
  }

  std::string name_;
  S3StandIn stand_in_;
  std::string region_;
  std::string url_;
  AwsCredentials credentials_;
};

/// One request if it fits in a part.
class BucketUpload final : public Upload {
 public:
  BucketUpload(Bucket& bucket, std::string name, Cancelled cancelled)
      : bucket_(bucket), name_(std::move(name)), cancelled_(std::move(cancelled)) {}
  BucketUpload(const BucketUpload&) = delete;
  BucketUpload& operator=(const BucketUpload&) = delete;

  ~BucketUpload() override {
    if (upload_.empty()) return;
    try {
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
      bucket_.call({"DELETE", name_, upload_},
                   [=] { return std::chrono::steady_clock::now() > deadline; });
    } catch (const std::exception&) {
      return;  // The bucket's lifecycle rule deletes its parts.
    }
  }

  void append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const std::size_t whole = kPartBytes * (1 + parts_.size() / kPartsOfOneSize);
      if (part_.size() == whole) {
        send_part();
        continue;
      }
      const std::string_view fitting = bytes.substr(0, whole - part_.size());
      part_ += fitting;
      bytes.remove_prefix(fitting.size());
    }
  }

  void finish() override {
    if (upload_.empty())
      return static_cast<void>(bucket_.call({"PUT", name_, "", part_}, cancelled_));
    send_part();
    ptree list;
    list.put_child("CompleteMultipartUpload", parts_);
    std::ostringstream text;
    boost::property_tree::write_xml(text, list);
    // An attempt whose reply was lost may have finished it.
    const auto is_over = [&](const AwsReply& /*reply*/) { return is_whole(); };
    const AwsReply reply = bucket_.call({.method = "POST",
                                         .name = name_,
                                         .query = upload_,
                                         .body = text.view(),
                                         .accepts = is_over},
                                        cancelled_);
    if (reply.is_good() && reply.xml().count("CompleteMultipartUploadResult") == 0 && !is_whole())
      throw Retry(bucket_.address(name_) + ": the server did not confirm its upload");
    upload_.clear();
  }

 private:
  void send_part() {
    if (upload_.empty()) {
      const ptree begun = bucket_.call({"POST", name_, "uploads="}, cancelled_).xml();
      upload_ =
          "uploadId=" +
          aws_escaped(given("UploadId", begun.get("InitiateMultipartUploadResult.UploadId", "")));
    }
    const std::string query = fmt::format("partNumber={}&{}", parts_.size() + 1, upload_);
    ptree part;
    part.put("PartNumber", parts_.size() + 1);
    part.put("ETag", given("ETag", bucket_.call({"PUT", name_, query, part_}, cancelled_).etag));
    parts_.add_child("Part", part);
    sent_ += part_.size();
    part_.clear();
  }

  std::string given(std::string_view field, std::string value) const {
    if (!value.empty()) return value;
    throw StorageFailure(fmt::format(
        "{}: the server gave no {} for its upload; check AWS_ENDPOINT_URL and any proxy",
        bucket_.address(name_), field));
  }

  bool is_whole() const {
    const std::size_t slash = name_.rfind('/');
    const ObjectSizes sizes =
        bucket_.list(name_.substr(0, slash == std::string::npos ? 0 : slash), false, cancelled_);
    const auto found = sizes.find(name_.substr(slash + 1));
    return found != sizes.end() && found->second == sent_;
  }

  Bucket& bucket_;
  std::string name_;
  Cancelled cancelled_;
  std::string part_;
  /// The parameter that names an upload in parts, while there is one.
  std::string upload_;
  ptree parts_;
  std::uint64_t sent_ = 0;
};

std::unique_ptr<Upload> Bucket::create(const std::string& name, const Cancelled& cancelled) {
  return std::make_unique<BucketUpload>(*this, name, cancelled);
}

}  // namespace

std::shared_ptr<ObjectStore> bucket_on(S3StandIn server) {
  return std::make_shared<Bucket>("bucket", std::move(server));
}

Location locate(const std::string& address) {
  if (!is_s3(address)) return local_path(address);
  const std::string rest = address.substr(std::string_view("s3://").size());
  const std::string bucket = rest.substr(0, rest.find('/'));
  const std::string prefix = rest.substr(std::min(bucket.size() + 1, rest.size()));
  if (bucket.empty() || !has_only(bucket, "-._") || !has_only(bucket.substr(0, 1), ""))
    throw Error(
        "expected s3://BUCKET/PREFIX; credentials and the endpoint go in environment variables");
  for (const char* const odd : {"//", "/./", "/../", "?"}) {
    if (!prefix.empty() &&
        ("/" + prefix + (prefix.ends_with('/') ? "" : "/")).find(odd) != std::string::npos)
      throw Error(fmt::format("a prefix in S3 cannot have \"{}\"", odd));
  }
  return {std::make_shared<Bucket>(bucket), prefix};
}

}  // namespace tine::detail
