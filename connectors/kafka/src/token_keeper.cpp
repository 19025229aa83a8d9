#include "token_keeper.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>

#include "shared_by_key.hpp"
#include "tine/detail/log.hpp"
#include "tine/error.hpp"

namespace tine::detail::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestRenewal = 250ms;
constexpr Duration kLongestRetry = 10s;
/// For a token that may end at any time, and for a file, which costs nothing to read.
constexpr Duration kUndatedRenewal = 1min;

Time time_of_day() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

}  // namespace

std::shared_ptr<TokenKeeper> TokenKeeper::of(const Properties& properties) {
  if (!has_token_source(properties)) return nullptr;
  Properties own;
  for (const char* name : {kTokenFile, kTokenCommand, kTokenExtensions})
    own[name] = value_of(properties, name);
  return shared_by_key<TokenKeeper>(own);
}

TokenKeeper::TokenKeeper(const Properties& properties)
    : file_(value_of(properties, kTokenFile)),
      command_(value_of(properties, kTokenCommand)),
      extensions_(split_extensions(value_of(properties, kTokenExtensions)).value()),
      thread_([this](const std::stop_token& stop) { keep(stop); }) {}

void TokenKeeper::enrol(rd_kafka_t* client) {
  const std::lock_guard lock(mutex_);
  clients_.insert(client);
  if (token_) give(client);
}

void TokenKeeper::dismiss(rd_kafka_t* client) {
  const std::lock_guard lock(mutex_);
  clients_.erase(client);
}

void TokenKeeper::check() const {
  const std::lock_guard lock(mutex_);
  if (failure_.empty() || (token_ && token_->expires > time_of_day())) return;
  throw Error(token_ ? failure_ + ", and the last one has expired" : failure_);
}

void TokenKeeper::give(rd_kafka_t* client) const {
  std::vector<const char*> extensions;
  extensions.reserve(extensions_.size());
  for (const std::string& part : extensions_) extensions.push_back(part.c_str());
  ErrorText unshown{};
  // It refuses only a token that has expired, which `check` reports.
  rd_kafka_oauthbearer_set_token(
      client, token_->value.c_str(), token_->expires.time_since_epoch().count(), "tine",
      extensions.data(), extensions.size(), unshown.data(), unshown.size());
}

void TokenKeeper::keep(const std::stop_token& stop) {
  std::condition_variable_any stopped;
  while (!stop.stop_requested()) {
    std::optional<Token> fresh;
    std::string failure;
    try {
      const std::string text =
          file_.empty() ? run_token_command(command_, stop) : read_token_file(file_);
      fresh = parse_token(text, time_of_day());
    } catch (const std::exception& error) {
      failure = fmt::format("cannot get a token for Kafka from {}: {}",
                            file_.empty() ? kTokenCommand : kTokenFile, error.what());
    }

    std::unique_lock lock(mutex_);
    if (stop.stop_requested()) return;
    if (token_ && failure != failure_) {
      fresh ? log_info("the token for Kafka is renewed")
            : log_warning(failure + "; trying again while the last one is good");
    }
    failure_ = failure;
    if (fresh) {
      token_ = std::move(fresh);
      for (rd_kafka_t* const client : clients_) give(client);
    }
    Duration wait = token_ ? (token_->expires - time_of_day()) / 2 : kLongestRetry;
    if (!failure_.empty()) wait = std::min(wait / 2, kLongestRetry);
    if (!file_.empty() || (token_ && token_->is_undated)) wait = std::min(wait, kUndatedRenewal);
    stopped.wait_for(lock, stop, std::clamp<Duration>(wait, kShortestRenewal, 24h),
                     [] { return false; });
  }
}

}  // namespace tine::detail::kafka
