#include "tine/detail/store.hpp"

#include <fmt/core.h>

#include <condition_variable>
#include <deque>
#include <numeric>
#include <thread>
#include <utility>

#include "checkpoint.hpp"
#include "embedded_log.hpp"
#include "layered_view.hpp"
#include "snapshot.hpp"
#include "tine/detail/committed.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds kCheckpointStint{500};
constexpr TxId kManyBatches = 16;
constexpr int kRestsPerStint = 7;
constexpr Clock::duration kLongestRest = std::chrono::milliseconds(50);

}  // namespace

class Store::Impl {
 public:
  Impl(std::shared_ptr<const Database> opened, StoreOptions settings)
      : options(std::move(settings)),
        database(std::move(opened)),
        log(database->placement()
                ? nullptr
                : std::make_unique<EmbeddedLog>(*database, options.checkpoint_bytes / 4)),
        tables(std::make_shared<const TablesSnapshot>(database)),
        active(std::make_shared<Generation>(database->catalog())),
        revealed(tables->checkpoint().txid),
        checkpointer_([this](const std::stop_token& stop) { write_checkpoints(stop); }) {
    if (!log) return;
    if (const TxId decided = log->decided().txid; decided < revealed) {
      database->throw_damaged(
          fmt::format("its state is at txid {}, ahead of its ledger at {}", revealed, decided));
    }
  }

  /// Of the active generation.
  double fullness() const {
    return std::max(static_cast<double>(active->bytes()) / options.checkpoint_bytes,
                    static_cast<double>(active->logged_bytes()) / options.log_bytes);
  }
  bool checkpoint_is_due() const { return fullness() >= 1; }

  bool has_room() const {
    // Only huge records take it past this.
    const std::size_t most = 2 * options.checkpoint_bytes + kKeptScratchBytes;
    if (active->bytes() + (frozen ? frozen->bytes() : 0) > most) return false;
    return !frozen || !checkpoint_is_due();
  }

  EmbeddedLog& embedded_log() const {
    if (!log) throw Error("a worker's store has no ledger or log of its own");
    return *log;
  }

  const StoreOptions options;
  const std::shared_ptr<const Database> database;
  const std::unique_ptr<EmbeddedLog> log;

  mutable std::mutex mutex;
  std::condition_variable_any grown;
  std::shared_ptr<const TablesSnapshot> tables;
  /// The generation that a checkpoint is writing, if any.
  std::shared_ptr<const Generation> frozen;
  std::shared_ptr<Generation> active;
  TxId revealed;
  bool checkpoint_requested = false;
  bool is_resting = false;

 private:
  /// A checkpoint that took a whole core would hold up the batches meanwhile. So it rests while it
  /// is on course to end before the next generation is half full.
  void rest(Clock::time_point& working_since, double done, const std::stop_token& stop) {
    const Clock::duration worked = Clock::now() - working_since;
    if (worked < kCheckpointStint || done >= 1) return;
    std::unique_lock lock(mutex);
    is_resting = true;
    grown.wait_for(lock, stop, std::min(kRestsPerStint * worked, kLongestRest),
                   [&] { return checkpoint_requested || !has_room() || 2 * fullness() >= done; });
    is_resting = false;
    working_since = Clock::now();
  }

  void write_checkpoints(const std::stop_token& stop) try {
    pthread_setname_np(pthread_self(), "tine-checkpoint");
    while (true) {
      auto fresh = std::make_shared<Generation>(database->catalog());
      std::unique_lock lock(mutex);
      if (!grown.wait(lock, stop, [&] { return checkpoint_requested || checkpoint_is_due(); }))
        return;
      const bool is_awaited = std::exchange(checkpoint_requested, false);
      if (const TxId txid = revealed; txid == tables->checkpoint().txid) {
        lock.unlock();
        options.on_checkpoint(txid);
        continue;
      }
      frozen = std::exchange(active, std::move(fresh));
      // Only this thread changes them. The copies free their memory outside the lock.
      const auto generation = frozen;
      const auto before = tables;
      lock.unlock();

      // The few long batches of a backlog would gain nothing, and wait for the memory.
      const bool rests =
          !is_awaited && generation->last() - before->checkpoint().txid >= kManyBatches;
      Clock::time_point working_since = Clock::now();
      const auto pace = [&](double done) {
        if (rests) rest(working_since, done, stop);
      };
      if (!write_checkpoint(*before, *generation, stop, pace)) return;
      auto after = std::make_shared<const TablesSnapshot>(database);
      lock.lock();
      tables = std::move(after);
      frozen.reset();
      lock.unlock();
      options.on_checkpoint(generation->last());
    }
  } catch (const std::exception&) {
    if (!stop.stop_requested()) options.on_failure(std::current_exception());
  }

  std::jthread checkpointer_;
};

Store::Store(const std::filesystem::path& directory, const Catalog& wanted, StoreOptions options) {
  auto database = std::make_shared<const Database>(directory, wanted, options);
  impl_ = std::make_unique<Impl>(std::move(database), std::move(options));
}

Store::Store(std::shared_ptr<const Database> database, StoreOptions options)
    : impl_(std::make_unique<Impl>(std::move(database), std::move(options))) {}

Store::~Store() = default;

const Catalog& Store::catalog() const { return impl_->database->catalog(); }
Ledger& Store::ledger() { return impl_->embedded_log(); }
DeltaLog& Store::log() { return impl_->embedded_log(); }
TxId Store::trimmed() const { return impl_->embedded_log().trimmed(); }

TxId Store::checkpointed() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->tables->checkpoint().txid;
}

std::uint64_t Store::stored_bytes(StateId state) const {
  const Database& database = *impl_->database;
  const auto [first, end] = database.shards();
  std::deque<std::string> bounds;
  std::vector<rocksdb::Range> ranges;
  for (auto shard = static_cast<Shard>(first); shard < end; ++shard) {
    for (const std::string& prefix : {row_prefix(state, shard), due_prefix(state, shard)})
      ranges.emplace_back(bounds.emplace_back(prefix), bounds.emplace_back(prefix_end(prefix)));
  }
  std::vector<std::uint64_t> sizes(ranges.size());
  database.check(database.db().GetApproximateSizes({}, database.tables(), ranges.data(),
                                                   static_cast<int>(ranges.size()), sizes.data()));
  return std::reduce(sizes.begin(), sizes.end());
}

void Store::reveal(const Delta& delta) {
  const std::lock_guard lock(impl_->mutex);
  if (delta.txid != impl_->revealed + 1) {
    impl_->database->throw_damaged(fmt::format(
        "its state is at txid {}, and its log goes on from {}", impl_->revealed, delta.txid));
  }
  impl_->active->add(delta, impl_->log ? impl_->log->entry_bytes() : 0);
  impl_->revealed = delta.txid;
  if (impl_->is_resting || impl_->checkpoint_is_due()) impl_->grown.notify_one();
}

std::shared_ptr<const View> Store::view() const {
  const std::lock_guard lock(impl_->mutex);
  std::vector<std::shared_ptr<const Generation>> generations{impl_->active};
  if (impl_->frozen) generations.push_back(impl_->frozen);
  return layered_view(impl_->tables, std::move(generations), impl_->revealed);
}

bool Store::has_room() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->has_room();
}

void Store::checkpoint_now() {
  const std::lock_guard lock(impl_->mutex);
  impl_->checkpoint_requested = true;
  impl_->grown.notify_one();
}

std::unique_ptr<Capture> Store::capture() const {
  return capture_tables(impl_->database, checkpointed());
}

TxId Store::delivered(const std::string& sink) const {
  const Database& database = *impl_->database;
  return database.read<TxId>(database.meta(), delivered_key(sink)).value_or(0);
}

void Store::note_delivered(const std::string& sink, TxId txid) {
  impl_->database->write_meta(delivered_key(sink), txid, false);
}

Committed read_data_directory(const std::filesystem::path& directory, bool wants_share) {
  const auto database =
      std::make_shared<const Database>(directory, std::make_shared<DirectoryLock>(directory, true));
  auto tables = std::make_shared<const TablesSnapshot>(database);
  auto generation = std::make_shared<Generation>(database->catalog());
  if (const auto& placement = database->placement()) {
    const TxId txid = tables->checkpoint().txid;
    const auto [first, end] = database->shards();
    const std::string share = fmt::format(
        "{} belongs to one worker of a cluster (slot {} of {}): it holds only shards {} to {} of "
        "{}, as of its checkpoint at txid {}",
        directory.string(), placement->slot, placement->workers, first, end - 1,
        database->catalog().shards, txid);
    if (!wants_share) {
      throw Error(share +
                  ". For the whole, current state, ask the running job with `tine query`. "
                  "To print just this worker's share, add --share");
    }
    log_warning(share);
    return {layered_view(std::move(tables), {}, txid), std::make_shared<const Progress>()};
  }
  EmbeddedLog log(*database, 0);
  LedgerEntry decided = log.decided();
  log.replay(tables->checkpoint().txid, decided.txid,
             [&](const Delta& delta) { generation->add(delta); });
  return {layered_view(std::move(tables), {std::move(generation)}, decided.txid),
          std::make_shared<const Progress>(std::move(decided.progress))};
}

}  // namespace tine::detail
