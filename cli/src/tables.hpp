#pragma once

#include "tine/detail/node_service.hpp"
#include "tine/detail/status.hpp"

// Prints a node's answers for people.
namespace tine::cli {

/// The parts of a job's own description that the tables show.
struct StateLine {
  std::string name;
  std::string kind;
  std::string key;
  std::string value;
};
BOOST_DESCRIBE_STRUCT(StateLine, (), (name, kind, key, value))

struct Description {
  std::vector<StateLine> states;
  std::vector<std::string> functions;
  std::vector<std::string> interventions;
};
BOOST_DESCRIBE_STRUCT(Description, (), (states, functions, interventions))

struct SavepointLine {
  std::string job;
  std::string taken;
  TxId txid = 0;
  std::uint64_t rows = 0;
  std::uint64_t bytes = 0;
  std::string savepoint;
};
BOOST_DESCRIBE_STRUCT(SavepointLine, (), (job, taken, txid, rows, bytes, savepoint))

void print_text(const std::vector<SavepointLine>& savepoints);
void print_text(const detail::JobInfo& job);
void print_text(const Description& job);
void print_text(const detail::Status& status, const std::string& state);
void print_text(const detail::Listing& listing);
void print_text(const std::vector<detail::LogTail>& tails);

}  // namespace tine::cli
