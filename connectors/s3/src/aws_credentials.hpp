#pragma once

#include <chrono>
#include <mutex>

#include "aws_http.hpp"

namespace tine::detail {

// The keys of a role, in its server's reply. Each throws StorageFailure or Retry if it has none.
AwsKeys keys_from_sts(const AwsReply& reply);
AwsKeys keys_from_metadata(const std::string& text);

/// The keys that the environment gives, renewed before they expire. Safe on any thread.
class AwsCredentials {
 public:
  explicit AwsCredentials(std::string region) : region_(std::move(region)) {}

  /// Throws StorageFailure if there are none, and Retry if their server is away.
  AwsKeys keys(const Cancelled& cancelled);
  /// They have been refused.
  void forget();

 private:
  using Clock = std::chrono::steady_clock;

  void renew(const Cancelled& cancelled);

  const std::string region_;
  std::mutex mutex_;
  AwsKeys keys_;
  Clock::time_point renew_at_;
  Clock::time_point expires_;
};

}  // namespace tine::detail
