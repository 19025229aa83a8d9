#pragma once

#include <cstdint>

// The numbers that the job and its model share.
namespace tine::chaos {

inline constexpr int kPartitions = 4;
/// A multiple of the partitions, as is kMemos, so that a payer's orders are in one partition.
inline constexpr int kAccounts = 40;
/// An account for each partition gains 1 for each order read, so balances show how far it was read.
inline constexpr int kFirstMeter = kAccounts;
inline constexpr int kMeterSupply = kFirstMeter + kPartitions;
inline constexpr int kBalances = kMeterSupply + 1;

/// Memos are large, so that a light feed still brings a snapshot every few seconds.
inline constexpr int kMemos = 4000;
inline constexpr int kMemoPadding = 1000;

inline constexpr std::int64_t kLagMs = 100;
inline constexpr std::int64_t kWindowMs = 1000;
/// Orders have even times, so none ties with a timer.
inline constexpr std::int64_t kQuietMs = 151;
inline constexpr std::int64_t kHashModulus = 1'000'000'007;

}  // namespace tine::chaos
