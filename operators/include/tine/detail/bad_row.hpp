#pragma once

#include <string>

#include "tine/error.hpp"

namespace tine::detail {

/// A function has failed on a row that no single record caused, such as a group's total, and has
/// done nothing with it. So --on-error can leave out that row, as it would a bad record.
class BadRow : public Error {
 public:
  BadRow(const std::string& cause, std::string json) : Error(cause), json_(std::move(json)) {}

  const std::string& json() const { return json_; }

 private:
  std::string json_;
};

}  // namespace tine::detail
