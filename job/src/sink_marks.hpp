#pragma once

#include "tine/detail/bound_job.hpp"
#include "tine/detail/rewindable.hpp"
#include "tine/detail/savepoint.hpp"

namespace tine::detail {

/// Holds the sinks that can be put back while a savepoint chooses its txid, and then marks them.
/// Each such destination at its mark, with the savepoint's output, is then exactly as of that txid.
/// A sink that fails is left out, with a warning.
class SinkMarks {
 public:
  SinkMarks(const Plan& plan, const EngineOptions& options, const Catalog& catalog,
            const Cancelled& cancelled);

  /// `target` must not outlive this.
  void attach(SavepointTarget& target, Time name, Time oldest);

 private:
  void attempt(const std::string& sink, const std::function<void(Rewindable&)>& action);

  std::map<std::string, std::unique_ptr<Sink>> held_;
  TxId cursor_ = 0;
  bool has_marked_ = false;
};

}  // namespace tine::detail
