#include "aws_credentials.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <boost/json/parse.hpp>
#include <boost/property_tree/ini_parser.hpp>
#include <fstream>

#include "tine/detail/storage_failure.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

/// A role's keys are asked for with this life, and instances have theirs for longer.
constexpr auto kRoleLife = 15min;
constexpr auto kRoleRenewal = 4min;
/// A file may have been written anew.
constexpr auto kFileRenewal = 10s;

AwsReply answered(const char* server, const AwsRequest& request, const Cancelled& cancelled) {
  AwsReply reply = send_to_aws(request, cancelled);
  if (reply.is_good()) return reply;
  const std::string problem = fmt::format("{} gave no credentials: {}", server, reply.problem());
  if (reply.status >= 500 || reply.status == 429) throw Retry(problem);
  throw StorageFailure(problem);
}

AwsKeys whole_keys(const char* server, AwsKeys keys) {
  if (keys.id.empty() || keys.secret.empty())
    throw StorageFailure(fmt::format(
        "{} gave no credentials: its reply lacks AccessKeyId or SecretAccessKey", server));
  return keys;
}

std::optional<AwsKeys> keys_in_variables() {
  const auto id = aws_variable({"AWS_ACCESS_KEY_ID"});
  const auto secret = aws_variable({"AWS_SECRET_ACCESS_KEY"});
  if (!id && !secret) return std::nullopt;
  if (!id || !secret) throw StorageFailure("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  return AwsKeys{boost::trim_copy(*id), boost::trim_copy(*secret),
                 boost::trim_copy(aws_variable({"AWS_SESSION_TOKEN"}).value_or(""))};
}

std::string text_of_file(const std::string& path) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kMostBytes, '\0');
  text.resize(static_cast<std::size_t>(file.read(text.data(), kMostBytes).gcount()));
  if (!file.eof()) throw StorageFailure(fmt::format("cannot read {}, or it is over 1 MiB", path));
  return boost::trim_copy(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

std::optional<AwsKeys> keys_in_file() {
  const auto named = aws_variable({"AWS_SHARED_CREDENTIALS_FILE"});
  const std::string path =
      named.value_or(aws_variable({"HOME"}).value_or("") + "/.aws/credentials");
  if (std::error_code ignored; !named && !std::filesystem::exists(path, ignored))
    return std::nullopt;
  std::istringstream text(text_of_file(path));
  boost::property_tree::iptree profiles;
  try {
    boost::property_tree::read_ini(text, profiles);
  } catch (const boost::property_tree::ini_parser_error& error) {
    throw StorageFailure(fmt::format("{}, line {}: {}", path, error.line(), error.message()));
  }
  const std::string profile = aws_variable({"AWS_PROFILE"}).value_or("default");
  const auto found = profiles.find(profile);
  const auto value = [&](const char* name) {
    return found == profiles.not_found() ? "" : found->second.get(name, "");
  };
  AwsKeys keys{value("aws_access_key_id"), value("aws_secret_access_key"),
               value("aws_session_token")};
  if (keys.id.empty() || keys.secret.empty())
    throw StorageFailure(fmt::format(
        "{} has no aws_access_key_id and aws_secret_access_key under [{}]", path, profile));
  return keys;
}

std::optional<AwsKeys> keys_for_web_identity(const std::string& region,
                                             const Cancelled& cancelled) {
  const auto file = aws_variable({"AWS_WEB_IDENTITY_TOKEN_FILE"});
  if (!file) return std::nullopt;
  const auto role = aws_variable({"AWS_ROLE_ARN"});
  if (!role) throw StorageFailure("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
  const std::string url = aws_endpoint({"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"})
                              .value_or(fmt::format("https://sts.{}.amazonaws.com", region));
  if (!url.starts_with("https:") && !is_on_this_machine(url))
    throw StorageFailure("a web identity token is sent only over https, or to this machine");
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&DurationSeconds={}&RoleArn={}&"
      "RoleSessionName={}&WebIdentityToken={}",
      std::chrono::seconds(kRoleLife).count(), aws_escaped(*role),
      aws_escaped(aws_variable({"AWS_ROLE_SESSION_NAME"}).value_or("tine")),
      aws_escaped(text_of_file(*file)));
  return keys_from_sts(
      answered("STS", {.method = "POST", .url = url + "/", .body = form}, cancelled));
}

std::optional<AwsKeys> keys_of_instance(const Cancelled& cancelled) {
  if (!boost::iequals(aws_variable({"AWS_EC2_METADATA_DISABLED"}).value_or(""), "false"))
    return std::nullopt;
  const std::string url =
      aws_endpoint({"AWS_EC2_METADATA_SERVICE_ENDPOINT"}).value_or("http://169.254.169.254") +
      "/latest/";
  const auto ask = [&](const char* method, const std::string& path, const std::string& header) {
    return boost::trim_copy(
        answered("instance metadata", {method, url + path, {header}}, cancelled).body);
  };
  const std::string token = "X-aws-ec2-metadata-token: " +
                            ask("PUT", "api/token", "X-aws-ec2-metadata-token-ttl-seconds: 60");
  const std::string roles = "meta-data/iam/security-credentials/";
  return keys_from_metadata(ask("GET", roles + aws_escaped(ask("GET", roles, token)), token));
}

}  // namespace

AwsKeys keys_from_sts(const AwsReply& reply) {
  const auto tree = reply.xml();
  const auto value = [&](const std::string& name) {
    return tree.get(
        "AssumeRoleWithWebIdentityResponse.AssumeRoleWithWebIdentityResult.Credentials." + name,
        "");
  };
  return whole_keys("STS", {value("AccessKeyId"), value("SecretAccessKey"), value("SessionToken")});
}

AwsKeys keys_from_metadata(const std::string& text) try {
  const boost::json::value reply = boost::json::parse(text);
  const auto value = [&](const char* name) { return std::string(reply.at(name).as_string()); };
  return whole_keys("instance metadata",
                    {value("AccessKeyId"), value("SecretAccessKey"), value("Token")});
} catch (const std::exception&) {
  throw StorageFailure("instance metadata gave no credentials for the instance's role");
}

void AwsCredentials::renew(const Cancelled& cancelled) {
  const Clock::time_point now = Clock::now();
  std::optional<AwsKeys> found = keys_in_variables();
  const bool is_of_role = !found && (found = keys_for_web_identity(region_, cancelled));
  if (!found) found = keys_in_file();
  const bool is_of_instance = !found && (found = keys_of_instance(cancelled));
  if (!found || found->id.empty()) {
    throw StorageFailure(
        "there are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
        "AWS_SHARED_CREDENTIALS_FILE, or "
        "AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN; or, for an EC2 instance's role, "
        "AWS_EC2_METADATA_DISABLED=false");
  }
  keys_ = *found;
  renew_at_ = now + (is_of_role || is_of_instance ? kRoleRenewal : kFileRenewal);
  expires_ = now + kRoleLife;
}

AwsKeys AwsCredentials::keys(const Cancelled& cancelled) {
  const std::lock_guard lock(mutex_);
  try {
    if (Clock::now() >= renew_at_) renew(cancelled);
  } catch (const std::exception&) {
    if (Clock::now() >= expires_) throw;
    renew_at_ = Clock::now() + kFileRenewal;
  }
  return keys_;
}

void AwsCredentials::forget() {
  const std::lock_guard lock(mutex_);
  renew_at_ = expires_ = {};
}

}  // namespace tine::detail
