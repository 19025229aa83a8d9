#include "console_client.hpp"

#include <fmt/core.h>

#include "tine/error.hpp"
#include "tine/formats/json.hpp"

namespace tine::test {

ConsoleClient::ConsoleClient(Process& job, Words flags)
    : url_(job.await("the console is at ")), flags_(std::move(flags)) {}

Outcome ConsoleClient::fetch(const std::string& path, const Words& flags) const {
  return run(Words{"/usr/bin/env", "curl", "--silent", "--show-error", "--fail-with-body",
                   "--noproxy", "*", url_ + path} +
             flags_ + flags);
}

std::string ConsoleClient::get(const std::string& path, const Words& flags) const {
  const Outcome outcome = fetch(path, flags);
  if (outcome.code != 0) throw Error(path + ": " + outcome.err + outcome.out);
  return outcome.out;
}

detail::Status ConsoleClient::await(
    const std::function<bool(const detail::Status&)>& wanted) const {
  std::string text;
  detail::Status status;
  const bool came = eventually([&] {
    if (!text.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    text = get("api/jobs/orders/status");
    status = detail::from_own_json<detail::Status>(text);
    return wanted(status);
  });
  if (!came) throw Error("the status never came; the last was " + text);
  return status;
}

std::string ConsoleClient::checked_metrics() const {
  const Scratch scratch;
  const std::string text = get("metrics");
  append_file(scratch / "metrics", text);
  output_of({"/bin/sh", "-c", R"(PATH=$1:$PATH promtool check metrics <"$0")", scratch / "metrics",
             TINE_BIN_DIR});
  return text;
}

std::string order(const std::string& customer, std::int64_t cents, std::int64_t at) {
  return fmt::format(R"({{"customer":"{}","cents":{},"at":{}}})", customer, cents, at);
}

}  // namespace tine::test
