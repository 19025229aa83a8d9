#pragma once

#include <string>
#include <utility>

#include "tine/error.hpp"

namespace tine::detail {

/// A failure that one more flag on the same command gets past.
class ErrorWithRemedy : public Error {
 public:
  ErrorWithRemedy(const std::string& cause, std::string remedy, std::string flag)
      : Error(cause), remedy_(std::move(remedy)), flag_(std::move(flag)) {}

  /// "To skip this record"
  const std::string& remedy() const { return remedy_; }
  /// "--skip bids:0@41"
  const std::string& flag() const { return flag_; }

 private:
  std::string remedy_;
  std::string flag_;
};

}  // namespace tine::detail
