#include "token.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/json.hpp>

#include "tine/detail/child_process.hpp"
#include "tine/error.hpp"

namespace tine::detail::kafka {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLargestToken = std::size_t{64} << 10;
constexpr auto kCommandPatience = 30s;
/// That of the shortest tokens that do not tell theirs, which are those of Amazon's IAM.
constexpr Duration kAssumedLife = 15min;

std::string text_in(const Descriptor& file) {
  std::string text(kLargestToken + 1, '\0');
  const ssize_t size = pread(file.number(), text.data(), text.size(), 0);
  if (size < 0) throw Error(std::generic_category().message(errno));
  if (std::cmp_greater(size, kLargestToken)) throw Error("the token is larger than 64 KiB");
  text.resize(static_cast<std::size_t>(size));
  return text;
}

/// Empty unless `text` is one.
boost::json::object json_object_in(std::string_view text) {
  boost::json::error_code malformed;
  const boost::json::value parsed = boost::json::parse(text, malformed);
  return parsed.is_object() ? parsed.get_object() : boost::json::object();
}

std::optional<Duration> seconds_in(const boost::json::object& object, std::string_view name) {
  const boost::json::value* const found = object.if_contains(name);
  if (found == nullptr) return std::nullopt;
  // Some issuers quote the number.
  const double seconds = found->is_number()   ? found->to_number<double>()
                         : found->is_string() ? std::atof(found->get_string().c_str())
                                              : 0;
  constexpr double kFarFuture = 1e11;
  return Duration(
      static_cast<std::int64_t>(1000 * (seconds > 0 ? std::min(seconds, kFarFuture) : 0)));
}

/// Of a JSON Web Token. Its signature is for the broker to check.
std::optional<Duration> expiry_claim(std::string_view token) {
  namespace base64 = boost::beast::detail::base64;
  if (std::ranges::count(token, '.') != 2) return std::nullopt;
  std::string encoded(token.begin() + token.find('.') + 1, token.begin() + token.rfind('.'));
  std::ranges::replace(encoded, '-', '+');
  std::ranges::replace(encoded, '_', '/');
  std::string claims(encoded.size(), '\0');
  claims.resize(base64::decode(claims.data(), encoded.data(), encoded.size()).first);
  return seconds_in(json_object_in(claims), "exp");
}

}  // namespace

Token parse_token(std::string_view text, Time now) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Token token{.value = boost::trim_copy(std::string(text))};
  std::optional<Duration> life;
  if (token.value.starts_with('{')) {
    const boost::json::object answer = json_object_in(token.value);
    const boost::json::value* const value = answer.if_contains("access_token");
    if (value == nullptr || !value->is_string())
      throw Error("that is not a token, nor a JSON object with an access_token");
    token.value = value->get_string().c_str();
    life = seconds_in(answer, "expires_in");
  }
  if (token.value.empty()) throw Error("the token is empty");
  if (!std::ranges::all_of(token.value, [](char c) { return c > ' ' && c <= '~'; }))
    throw Error("a token is one word of ASCII, with nothing before or after it");

  const std::optional<Duration> claim = expiry_claim(token.value);
  token.is_undated = !claim && !life;
  token.expires = claim ? Time(*claim) : now + life.value_or(kAssumedLife);
  if (token.expires <= now) throw Error("the token has expired");
  return token;
}

std::string read_token_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) throw Error(std::generic_category().message(errno));
  return text_in(Descriptor(file));
}

std::string run_token_command(const std::string& command, const std::stop_token& stop) {
  const Descriptor output(memfd_create("token", MFD_CLOEXEC));
  // Its complaints may hold secrets, and so may its text, which a command line would show.
  const Descriptor nowhere(open("/dev/null", O_RDWR | O_CLOEXEC));
  ChildProcess child({.command = {"/bin/sh", "-c", R"(eval "$TINE_TOKEN_COMMAND")"},
                      .environment = {"TINE_TOKEN_COMMAND=" + command},
                      .standard = {nowhere.number(), output.number(), nowhere.number()}});
  const auto deadline = std::chrono::steady_clock::now() + kCommandPatience;
  while (!child.ends_within(50ms)) {
    const bool is_endless = std::cmp_greater(lseek(output.number(), 0, SEEK_CUR), kLargestToken);
    if (!is_endless && !stop.stop_requested() && std::chrono::steady_clock::now() < deadline)
      continue;
    child.kill();
    if (is_endless) return text_in(output);
    throw Error(fmt::format("it did not end within {} s", kCommandPatience.count()));
  }
  if (!child.succeeded())
    throw Error(fmt::format("it {}; run it by hand to see why", child.ending()));
  return text_in(output);
}

}  // namespace tine::detail::kafka
