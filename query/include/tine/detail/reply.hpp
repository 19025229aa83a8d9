#pragma once

#include "tine/detail/operator.hpp"
#include "tine/detail/reply_size.hpp"

namespace tine::detail {

/// The end of a DRPC function.
class Reply : public Operator {
 public:
  using Operator::Operator;

  /// JSON texts.
  std::vector<std::string> rows;

 protected:
  /// Throws once the reply is too large.
  void add(std::string row) { size_.add(rows.emplace_back(std::move(row))); }

 private:
  ReplySize size_;
};

}  // namespace tine::detail
