#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "tine/error.hpp"
#include "tine/time.hpp"
#include "tine/txid.hpp"

namespace tine::detail {

struct ReadOptions {
  /// The highest txid that the client has seen. The reply's is no lower.
  TxId seen = 0;
  /// Records, as parse_record_address reads them, that must have committed.
  std::vector<std::string> after;
  /// For the whole query, waiting included.
  Duration timeout = std::chrono::seconds(10);
};

/// Bounds are keys as text, or empty for none. `from` is inclusive and `to` is not.
struct ScanRange {
  std::string prefix;
  std::string from;
  std::string to;
  /// From the reply to the page before.
  std::string page;
  std::uint32_t limit = 1000;
};

struct QueryReply {
  TxId txid = 0;
  /// Each is a JSON text: a value for `get` and `call`, {"key":...,"value":...} for `scan` and
  /// `top`.
  std::vector<std::string> rows;
  /// Opaque bytes. Empty on the last page.
  std::string next_page;
  /// Of a SELECT, whose rows are objects with these fields.
  std::vector<std::string> columns;
};

/// Committed reads of a job, from any thread. A key is given as text: a string key as itself, any
/// other as JSON. A request that cannot be answered throws tine::Error.
class QueryService {
 public:
  virtual ~QueryService() = default;

  virtual QueryReply get(const std::string& state, const std::vector<std::string>& keys,
                         const ReadOptions& options) = 0;
  virtual QueryReply scan(const std::string& state, const ScanRange& range,
                          const ReadOptions& options) = 0;
  /// The largest values first. `field` picks a field of a struct value.
  virtual QueryReply top(const std::string& state, std::uint32_t count, const std::string& field,
                         const ReadOptions& options) = 0;
  /// Runs a query function, and fails if any step of it gives more than `row_limit` rows.
  virtual QueryReply call(const std::string& function, const std::string& arguments,
                          std::uint32_t row_limit, const ReadOptions& options) = 0;
  /// Answers a SELECT over the job's states.
  virtual QueryReply sql(const std::string& /*select*/, const ReadOptions& /*options*/) {
    throw Error("only a running job answers SQL");
  }
  /// One row: the job's name, states, functions, offsets, counters and interventions.
  virtual QueryReply describe(const ReadOptions& options) = 0;

  /// One row: the plan, its metrics, recent batches, errors and workers, as the console shows them.
  virtual QueryReply status(const ReadOptions& /*options*/) {
    throw Error("only a running job has a status");
  }

  // The rest control the job.

  /// Writes a savepoint into this new directory of the job's machine. Returns one row.
  virtual QueryReply savepoint(const std::string& /*directory*/, const ReadOptions& /*options*/) {
    throw Error("only a running job can take a savepoint");
  }

  /// While any of its processes is not active, a job cuts no batch. Safe to repeat.
  virtual QueryReply set_active(bool /*active*/, const ReadOptions& /*options*/) {
    throw Error("only a running job can be activated or deactivated");
  }

  /// Returns one row, once the layout with this many workers is in the ledger. Safe to repeat.
  virtual QueryReply rescale(std::uint32_t /*workers*/, const ReadOptions& /*options*/) {
    throw Error("the job is not a cluster, so it has no workers to rescale; see --threads");
  }
};

}  // namespace tine::detail
