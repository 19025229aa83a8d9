#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "child.hpp"
#include "kafka_testing.hpp"

namespace tine::bench {

/// A sum that stands for a result, whatever the order of its rows: of each row's hash or, for a
/// state, of each key's hash times its value. A model can keep it without keeping the rows.
using Digest = std::uint64_t;

struct Input {
  /// The name that jobs give this source.
  const char* source;
  void (*send)(std::int64_t records, test::KafkaProducer& producer);

  /// Returns once the records are on the disk, so that writing them slows no later run.
  void fill(const test::KafkaTopic& topic, std::int64_t records) const;
};

/// An example job over an input. It ends in a state or in a sink.
struct Workload {
  const char* name;
  const char* program;
  const Input& input;
  const char* state = nullptr;
  const char* sink = nullptr;
  Digest (*model)(std::int64_t records);
  /// A second source that reads the same input.
  const char* also_as = nullptr;
  /// It runs the file of examples/sql that has the program's name.
  bool is_sql = false;
};

extern const Input kSentences, kBids, kNexmarkEvents;
/// A new word of 100 random letters in each record.
extern const Input kLongWords;
inline constexpr std::int64_t kLongWordBytes = 100;

extern const Workload kWords, kSpend, kHotItems, kRelay, kAdAttribution, kFraudVelocity;

/// The data directory and output topic of one job, which may be launched several times.
class Job {
 public:
  Job(const Workload& workload, const test::KafkaTopic& input);

  Words command(const Words& flags) const;
  const test::KafkaTopic& output() const { return *output_; }

  // Once it has stopped.
  Digest result() const;
  double disk_mib() const;

 private:
  const Workload& workload_;
  std::string input_;
  test::Scratch data_;
  std::optional<test::KafkaTopic> output_;
};

}  // namespace tine::bench
