#pragma once

#include <fmt/core.h>

#include <stdexcept>

#include "job.hpp"

namespace tine::simulator {

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
void require(bool holds, fmt::format_string<const Args&...> otherwise, const Args&... args) {
  if (!holds) throw Violation(fmt::format(otherwise, args...));
}

struct Query {
  /// The highest txid that any client had been told when this one asked.
  TxId seen = 0;
  /// It waits until the records before these have committed.
  Offsets written{};
};

/// One run without failures, on one thread, that follows the ledger. All it takes from the cluster
/// is what such a run is free to choose: the cuts, the amounts, and how partitions interleave.
/// Every call throws Violation if a promise is broken.
class Model {
 public:
  explicit Model(const Input& input) : input_(input) {}

  void on_logged(Epoch epoch, WorkerId slot, const Delta& delta);
  void on_written(const ClusterRecord& before, const ClusterRecord& after);
  void on_published(WorkerId slot, const Delta& delta);
  void on_answered(const Query& query, TxId txid, const Balances& balances);
  void check_state(std::string_view what, const Placement& placement, TxId txid,
                   const Balances& balances) const;

  bool all_committed() const;
  bool all_published() const;
  TxId highest_answer() const { return highest_answer_; }

 private:
  struct Commit {
    Balances balances{};
    Offsets offsets{};
    std::array<std::string, kMaxWorkers> output;
  };

  void commit(Epoch epoch, std::uint32_t workers);
  void check_offsets(const Progress& progress);
  /// Moves up to `offset`, over records that have no output.
  void pass_poison(std::uint32_t partition, std::int64_t offset);
  bool has_output(WorkerId slot, TxId after, TxId through) const;
  TxId committed() const { return commits_.size() - 1; }

  const Input& input_;
  std::map<std::tuple<TxId, Epoch, WorkerId>, std::string> logged_;
  /// By txid.
  std::vector<Commit> commits_{1};
  std::array<TxId, kMaxWorkers> published_{};
  /// Where the input ended when the epoch began.
  Offsets ends_{};
  TxId highest_answer_ = 0;
};

}  // namespace tine::simulator
