#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <map>

#include "process.hpp"
#include "tine/detail/query_client.hpp"

namespace tine::test {

using Totals = std::map<std::string, std::int64_t>;

/// Sanitizers multiply a process's memory.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kMemoryIsTrue = false;
#else
inline constexpr bool kMemoryIsTrue = true;
#endif

/// A job, as `tine dump` or `tine describe` tells of it.
struct Description {
  explicit Description(const std::string& json);

  TxId txid = 0;
  /// The next offset of each partition, by its number.
  std::map<int, std::int64_t> offsets;
  /// The sum of those.
  std::int64_t consumed = 0;
  Totals counters;
  std::vector<std::string> interventions;
};

/// A job that listens on a port of its own choice.
class LiveJob : public Process {
 public:
  /// Returns once it listens.
  explicit LiveJob(const Words& command, const std::string& listen = "0");

  const std::string& address() const { return address_; }
  detail::QueryClient& client() { return client_; }
  Description describe();
  /// Returns once the record, given as SOURCE:PARTITION@OFFSET, has committed.
  void await_commit(const std::string& record);
  /// What `tine VERB --connect ADDRESS WORDS` does.
  Outcome tine(const std::string& verb, const Words& words) const;

 private:
  std::string address_;
  detail::QueryClient client_;
};

/// The input of the test job's `rows`, which is also its output.
std::string row(std::int64_t id, const std::string& key, const std::string& text = "");

/// A member of a JSON object.
std::int64_t number_in(const std::string& json, const std::string& member);
std::string string_in(const std::string& json, const std::string& member);

/// The command that a job which stopped has told its operator to run, for a shell.
Words offered_command(const Outcome& stopped);

/// A failure that says all of these.
void expect_failure(const Outcome& outcome, const Words& sayings, int code = 1);

/// Gives each test a data directory.
class JobTest : public testing::Test {
 protected:
  Words word_count(const std::string& address) const;
  /// One of integration-tests/jobs/test_job.cpp, reading `address`.
  Words test_job(const std::string& job, const std::string& address) const;
  /// The job `rows`.
  Words rows_job(const std::string& in, const std::string& out) const;

  /// Appends lines to the input file, and returns its address.
  std::string input(const std::vector<std::string>& lines) const;

  Description describe() const;
  /// A state of numbers by string.
  Totals dump(const std::string& state) const;

  /// Runs the command to the end of its input, and expects success.
  static Outcome catch_up(const Words& command);

  Scratch scratch;
  std::string data = scratch / "data";
};

}  // namespace tine::test
