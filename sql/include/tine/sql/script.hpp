#pragma once

#include <string>
#include <vector>

#include "tine/error.hpp"
#include "tine/sql/type.hpp"

// The text of some SQL, and mistakes in it.
namespace tine::sql {

inline constexpr std::size_t kMaxScriptBytes = std::size_t{1} << 20;

struct Script {
  /// Drops a byte order mark and reads CRLF as LF. Throws Error if it is too long, or not UTF-8.
  Script(std::string called, std::string_view written);

  std::string name;
  std::string text;
};

struct Place {
  /// Null if it is not known.
  const Script* script = nullptr;
  std::size_t offset = 0;

  /// "job.sql:3"
  std::string line() const;
  /// Itself, if it is known.
  Place or_else(const Place& other) const { return script != nullptr ? *this : other; }
};

/// An Error whose text shows its place.
class Mistake : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void fail_at(const Place& place, std::string_view what);

/// Makes an Error that `make` throws a Mistake at that place.
template <class Make>
auto placed(const Place& place, Make make) try {
  return make();
} catch (const Mistake&) {
  throw;
} catch (const Error& error) {
  fail_at(place, error.what());
}

/// `; did you mean "x"?` if one of the names is near, and else nothing.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& names);

}  // namespace tine::sql
