#pragma once

#include <array>
#include <map>

#include "kafka_testing.hpp"
#include "rules.hpp"
#include "tine/txid.hpp"

namespace tine::chaos {

using Balances = std::array<std::int64_t, kBalances>;

/// The input's record with this number.
std::string order_json(std::int64_t id);

/// What a run with no failure gives, if it draws the brokers and fees that the sink has. Each call
/// throws the first difference.
class Model {
 public:
  /// Compares the output of a job that read that many orders and then closed its windows.
  Model(std::int64_t orders, const std::vector<test::KafkaRecord>& output);

  /// Each must be that of the orders which its meters count, and the last that of all.
  void check_balances(const std::map<TxId, Balances>& seen) const;
  /// By key, as JSON.
  void check_memos(const std::vector<std::string>& memos) const;

 private:
  using Lines = std::map<std::string, std::vector<std::string>>;
  struct Draw {
    std::int64_t broker = -1;
    std::int64_t fee = 0;
  };

  Lines expected_output() const;

  /// By order.
  std::vector<Draw> draws_;
};

}  // namespace tine::chaos
