#include "aws_signature.hpp"
#include "tine/detail/sha256.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <openssl/hmac.h>

#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string.hpp>
#include <boost/url.hpp>
#include <map>

namespace tine::detail {
namespace {

std::string sha256_hex(std::string_view bytes) { return Sha256().add(bytes).hex(); }

std::string hmac_of(std::string_view key, std::string_view text) {
  std::string digest(Sha256::kBytes, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(),
           reinterpret_cast<unsigned char*>(digest.data()), nullptr) == nullptr) {
    throw Error("OpenSSL cannot compute an HMAC; check its configuration file");
  }
  return digest;
}

}  // namespace

std::vector<std::string> signed_headers(const AwsRequest& request) {
  const auto url = boost::urls::parse_uri(request.url);
  if (!url) throw Error("the endpoint of S3 is not a URL; check AWS_ENDPOINT_URL");
  const std::string now = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::time(nullptr)));
  const std::string day = now.substr(0, now.find('T'));
  // The server checks the body against this.
  const std::string body_hash = sha256_hex(request.body);
  std::map<std::string, std::string> headers{{"host", std::string(url->encoded_host_and_port())},
                                             {"x-amz-content-sha256", body_hash},
                                             {"x-amz-date", now}};
  if (!request.keys->token.empty()) headers["x-amz-security-token"] = request.keys->token;
  for (const std::string& line : request.headers) {
    const std::size_t colon = line.find(':');
    headers[boost::to_lower_copy(line.substr(0, colon))] = boost::trim_copy(line.substr(colon + 1));
  }

  std::vector<std::string> lines;
  std::string names;
  std::string values;
  for (const auto& [name, value] : headers) {
    lines.push_back(fmt::format("{}: {}", name, value));
    names += (names.empty() ? "" : ";") + name;
    values += fmt::format("{}:{}\n", name, value);
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, std::string(url->encoded_path()),
                  std::string(url->encoded_query()), values, names, body_hash);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, request.region);
  std::string key = hmac_of("AWS4" + request.keys->secret, day);
  for (const char* const step : {request.region.c_str(), "s3", "aws4_request"})
    key = hmac_of(key, step);
  const std::string signature =
      hmac_of(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", now, scope, sha256_hex(canonical)));
  lines.push_back(fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
      request.keys->id, scope, names, boost::algorithm::hex_lower(signature)));
  return lines;
}

}  // namespace tine::detail
