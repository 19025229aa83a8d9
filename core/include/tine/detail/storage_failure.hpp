#pragma once

#include "tine/error.hpp"

namespace tine::detail {

/// The disk or what it holds is at fault, so no record may be blamed and skipped for it.
class StorageFailure : public Error {
 public:
  using Error::Error;
};

}  // namespace tine::detail
