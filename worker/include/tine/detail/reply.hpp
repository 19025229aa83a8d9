#pragma once

#include "tine/detail/operator.hpp"

namespace tine::detail {

/// The end of a DRPC function.
class Reply : public Operator {
 public:
  using Operator::Operator;

  /// JSON texts.
  std::vector<std::string> rows;
};

}  // namespace tine::detail
