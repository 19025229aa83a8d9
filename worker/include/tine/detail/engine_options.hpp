#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tine/detail/local_path.hpp"
#include "tine/detail/object_store.hpp"
#include "tine/detail/progress.hpp"
#include "tine/sink.hpp"
#include "tine/source.hpp"

namespace rocksdb {
class Env;
}

namespace tine::detail {

class Meters;

inline constexpr std::uint32_t kMaxThreads = 256;

enum class OnError { stop, skip, dead_letter };

/// The points of a batch's life at which tests inject faults.
enum class Step { cut, processed, prepared, decided, revealed, checkpointed, published };

/// What a flag says for each source or sink that it names, and under "" for all the others.
template <class T>
struct ByName : std::map<std::string, T> {
  std::optional<T> of(const std::string& name) const {
    const auto found = this->find(this->contains(name) ? name : "");
    return found == this->end() ? std::nullopt : std::optional(found->second);
  }
};

struct EngineOptions {
  std::filesystem::path data;
  /// By name. Each of the plan's must be bound, and no other.
  std::map<std::string, SourceFactory> sources;
  std::map<std::string, SinkFactory> sinks;
  /// By source, for those that have one.
  std::map<std::string, std::shared_ptr<SchemaRegistry>> registries;

  std::size_t threads = 1;
  std::size_t memory = std::size_t{1} << 30;
  /// Fixed by the first run. 0 takes what is stored, or the default.
  std::uint32_t shards = 0;
  /// --uuid: fixed by the first run too. Empty takes what is stored, or a random one.
  std::string uuid;
  Duration batch_timeout = std::chrono::seconds(30);
  /// How long a record should wait for its commit.
  Duration latency{10};
  /// With none for a source, it is the earliest, or whatever the first run had.
  ByName<Start> starts;
  bool until_caught_up = false;
  /// Once caught up, fire every window and event-time timer that is still open.
  bool close_windows = false;

  OnError on_error = OnError::stop;
  /// Needed by OnError::dead_letter. Skipped records and diverted rows also go to it.
  SinkFactory dead_letters;
  /// --skip
  std::vector<RecordAddress> skip;
  /// --divert
  std::vector<RowAddress> divert;
  /// The values of --accept-loss, for sources and sinks that go on with what there is.
  std::vector<std::string> accept_loss;
  /// The values of --drop-state, for stored states that may go.
  std::vector<std::string> drop_states;
  /// The values of --fill, for new states that get their sources' history.
  std::vector<std::string> fills;

  /// --inactive: cut no batch until it is activated.
  bool inactive = false;
  /// --from-savepoint: what the first run starts from. Empty for none.
  Location savepoint;
  /// --savepoints: where they are taken on a schedule. Empty for none.
  Location savepoints;
  Duration savepoint_every = std::chrono::hours(1);
  Duration savepoint_retention = std::chrono::days(7);
  /// The sinks that are Rewindable.
  std::set<std::string> upserting_sinks;
  /// --rewind: go back, once, to the last of those savepoints from this time or before.
  std::optional<Time> rewind;
  /// Gives the place that a request for a savepoint names.
  std::function<Location(const std::string&)> locate = local_path;
  /// --republish: whether the first run's sinks may repeat what an earlier job wrote.
  std::optional<bool> republish;

  /// Whether sources hear of committed positions, and so show them to others.
  bool shares_offsets = true;
  /// Where the worker's measurements can be read. If null, operators are not timed.
  std::shared_ptr<Meters> meters;

  // The rest is for tests.
  /// The wall clock that operators see.
  std::function<Time()> clock = [] {
    return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  };
  /// Called on the engine's threads. Throwing tine::Retry at `cut` or `processed` fails the batch.
  std::function<void(Step, TxId)> on_step;
  /// By source: moves every partition's watermark at least this far before anything is read.
  std::map<std::string, Time> watermarks;
  /// Cut each batch from all the input that there is, and replay with no back-off.
  bool whole_batches = false;
  /// The bytes of deltas between checkpoints; 0 for a share of `memory`.
  std::size_t checkpoint_bytes = 0;
  /// The bytes of cached rows; 0 for a share of `memory`.
  std::size_t cache_bytes = 0;
  /// The most due rows of a state that a thread fires in one batch.
  std::size_t firing_rows = ~std::size_t{0};
  /// A key's row that grows past this size is split.
  std::size_t row_bytes = std::size_t{16} << 10;
  rocksdb::Env* env = nullptr;
};

/// The least `memory` in which the engine can work.
inline constexpr std::size_t kMinimumMemory = std::size_t{64} << 20;

}  // namespace tine::detail
