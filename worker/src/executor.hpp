#pragma once

#include <chrono>
#include <map>

#include "reader_rota.hpp"
#include "shared_batch.hpp"
#include "tine/detail/fill_scope.hpp"
#include "tine/detail/pipeline.hpp"
#include "tine/detail/status.hpp"
#include "tine/detail/worker_meter.hpp"
#include "upgrade.hpp"

namespace tine::detail {

/// An executor's failure, before the record that caused it is put into words.
struct Blame {
  Failure failure;
  /// For a failure that stops the job, the record to skip.
  std::optional<Diversion> record;
  /// This process's own disk is at fault.
  bool of_disk = false;
};

/// What one executor made of a batch.
struct ExecutorResult {
  std::string changes;
  /// As in SharedBatch.
  std::vector<std::uint32_t> changed;
  std::uint64_t records = 0;
  std::uint64_t rejected = 0;
  /// Only `read`, and `rejected` for any cause but lateness.
  Outcomes outcomes;
  /// The first few that were rejected.
  std::vector<DeadLetterNote> rejections;
  std::vector<std::string> interventions;
  /// It read as many records as the cut allows.
  bool full = false;
  /// It stopped reading while there was more.
  bool more = false;
  /// It was the last batch of a migration.
  bool migrated = false;
  /// By source.
  std::map<std::size_t, Time> closed_through;
  std::map<std::size_t, TimeSpans> closed_ahead;
  /// As in Progress.
  std::set<std::pair<std::uint32_t, std::int64_t>> skipped;
  /// What it adds to Fill::tables, and whether those have more for this thread.
  std::map<std::string, Fill::Cursors> replayed;
  bool has_rows_left = false;
  FiredThrough unfinished;
  /// The states in which it has left messages.
  std::set<std::size_t> backlogs;
  std::optional<Blame> blame;
};

/// One thread's share of the job: some partitions, some shards, and a copy of every operator.
/// After a failed batch it is destroyed and made anew, which leaves no trace of the attempt.
class Executor final : public Context {
 public:
  /// `index` counts this worker's executors.
  Executor(const BoundJob& job, SharedBatch& batch, std::size_t index);

  /// The steps of a batch. A failure is noted in the result, and skips the later ones.
  void read();
  void end_stage(std::size_t stage);
  void seal();
  /// Between batches: keeps the meter's lags fresh while no batch is cut.
  void measure_lag();
  /// What that has found beyond the last batch's lag. Any thread may read it.
  std::atomic<std::int64_t> lag_growth = 0;
  /// Frees its cached rows. No batch may follow.
  void end();

  ExecutorResult& result() { return result_; }
  /// The batch's output, until they are sealed.
  std::span<OutboxWriter> outboxes() { return outboxes_; }
  /// Names a record of one of this executor's partitions. Empty if it is not one of them.
  std::string place(std::uint32_t partition, std::int64_t offset) const;

  /// For Diversion::check. 0 if it is not one of them.
  std::uint32_t check_of(std::uint32_t partition, std::int64_t offset) const;

  bool has_new_stamp(const Meta& origin) const override;
  std::size_t batch_bytes() const override;
  void leave_unfinished(std::size_t node, Time fired_through) override;
  void leave_backlog(std::size_t node, std::size_t state) override;
  bool is_unfinished(std::size_t node) override { return batch_.unfinished.by_node.contains(node); }
  void poll() override { throw Abandoned(); }
  void threw(std::size_t node, const Meta& origin) override;
  void reject(std::size_t node, std::uint32_t partition, const RawRecord& record) override;
  void reject_late(std::size_t node, const Meta& origin, Time closed_at) override;
  bool is_diverted(const Meta& origin) override { return held_diversion(origin) != nullptr; }
  void divert_held(const Meta& origin, std::string_view value, bool had_begun) override;
  RowCache& rows(std::size_t state) override;
  OutboxWriter& outbox(std::size_t sink) override { return outboxes_[sink]; }
  std::span<Buffer> outgoing(std::size_t node) override;
  std::string_view incoming(std::size_t node, std::size_t from) override;
  bool replay(std::size_t node, const VisitRow& visit) override;
  Time watermark(std::size_t node) override;
  Time watermark_before(std::size_t node) override;
  Time latest_time(std::size_t node) override;
  void closed(std::size_t node, Time start, Time end) override;
  Time whole_from(std::size_t node) override;
  const PartitionProgress& partition(std::uint32_t id) override {
    return batch_.inputs.progress[id];
  }
  bool reads_topic(std::string_view topic) const override;
  PartitionClock clock(std::uint32_t partition) override;

 private:
  struct Reader {
    std::uint32_t partition;
    const PlanSource* source;
    std::unique_ptr<PartitionReader> records;
    std::multimap<std::int64_t, const Diversion*> diversions;
    /// The other workers have heard of it in this epoch.
    bool is_known = false;
    /// As of the last batch that asked it.
    std::int64_t lag = 0;
  };

  template <class Action>
  void attempt(Action action);
  void begin();
  void open_readers();
  /// Those that this batch asks, in the order of their turns, each with its diversions.
  std::vector<Reader*> due_readers();
  void read_sources();
  /// Notes what the reader says of its partition.
  void take_stock(Reader& reader);
  /// Returns how many records it took.
  std::size_t read_chunk(Reader& reader, std::size_t limit);
  /// While states are filled, the offset at which a partition that is read again stops.
  std::optional<std::int64_t> fill_end(std::uint32_t partition) const;
  bool has_filled(const Reader& reader);
  const Diversion* held_diversion(const Meta& origin) const;
  /// As `place`, but for any record.
  std::string name_record(std::uint32_t partition, std::int64_t offset) const;
  void obey(const Diversion& diversion, const RawRecord& record);
  void divert(std::uint32_t partition, const RawRecord& record, std::string cause,
              bool is_late = false);
  /// The watermark that an operator's due rows held it to before this batch, or Time::max().
  Time held_before(std::size_t node) const;
  /// Says what moved the watermark that `node` judged a late record by.
  std::string watermark_story(std::size_t node, const Meta& origin);
  /// Stops the job, or has the batch replay without the record. In the latter case it returns.
  void blame(Diversion record);
  [[noreturn]] void abandon(Blame blame);

  const BoundJob& job_;
  const Plan& plan_;
  SharedBatch& batch_;
  std::vector<Buffer>& sent_;
  std::vector<std::unique_ptr<RowCache>> caches_;
  /// By state, the node that asked for it first. The time to seal it is that node's.
  std::vector<std::optional<std::size_t>> writers_;
  std::vector<OutboxWriter> outboxes_;
  std::vector<Reader> readers_;
  ReaderRota rota_;
  std::size_t known_partitions_ = 0;
  /// The first to be read is this one, or the next after it.
  std::uint32_t next_partition_ = 0;
  /// A fill begins and ends with an epoch, and so with an executor.
  std::optional<FillScope> fill_;
  std::optional<Pipeline> pipeline_;
  /// While batches migrate rows.
  std::optional<Migrator> migrator_;
  std::size_t stage_ = 0;
  WatermarkMoves moves_;
  /// While closing: by node, the latest time that was believed.
  std::map<std::size_t, Time> believed_;
  ExecutorResult result_;
};

}  // namespace tine::detail
