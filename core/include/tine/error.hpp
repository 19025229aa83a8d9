#pragma once

#include <stdexcept>
#include <string>

namespace tine {

/// A failure that stops the job or refuses a request. Its text names the cause and the way on.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The job's flags or code are at fault, and not the record at hand. It stops the job whatever
/// --on-error says.
class Misconfigured : public Error {
 public:
  using Error::Error;
};

/// Thrown by user code to fail the batch, which replays after a back-off. Thrown by a sink, it has
/// the same output offered again.
class Retry : public std::runtime_error {
 public:
  explicit Retry(const std::string& why = "no reason given") : std::runtime_error(why) {}
};

}  // namespace tine
