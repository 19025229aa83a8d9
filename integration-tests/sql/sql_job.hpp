#pragma once

#include <gmock/gmock.h>

#include <random>

#include "postgres_testing.hpp"
#include "tine/test_driver.hpp"

namespace tine::test {

using Lines = std::vector<std::string>;

std::function<void(Topology&)> job_of(const std::string& script);

/// A SQL job on the real engine.
class SqlJob : public TestDriver {
 public:
  explicit SqlJob(const std::string& script, const TestOptions& options = {})
      : TestDriver(job_of(script), options) {}

  /// The rows of a one-off query, as Postgres::run gives them.
  Lines select(const std::string& query) const;
};

/// A JSON object as Postgres::run gives a row.
std::string line_of(const std::string& object);
Lines sorted(Lines lines);
/// The text of a file in integration-tests/sql/data.
std::string data_file(const std::string& name);
/// What `act` throws, or nothing.
std::string error_of(const std::function<void()>& act);

/// The same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  int below(std::size_t bound) { return static_cast<int>(engine_() % bound); }
  bool one_in(std::size_t count) { return below(count) == 0; }
  template <class T>
  T pick(const std::vector<T>& all) {
    return all[below(all.size())];
  }
  std::string word(const Lines& all) { return pick(all); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tine::test
