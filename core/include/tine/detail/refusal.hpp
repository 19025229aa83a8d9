#pragma once

#include <string>

#include "tine/error.hpp"

namespace tine::detail {

/// Why a request was refused. The numbers are those of `Reason` in tine.thrift.
enum class Reason { other, not_found, timed_out, stopping, busy };

/// An Error that a caller may act on. Its reason survives a Thrift call.
class Refusal : public Error {
 public:
  Refusal(Reason reason, const std::string& message) : Error(message), reason_(reason) {}

  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

inline Reason reason_of(const std::exception& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return refusal == nullptr ? Reason::other : refusal->reason();
}

}  // namespace tine::detail
