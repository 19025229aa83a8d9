// What is read from disks, the delta log and the ledger. Checksums are mended first, since no
// mutation would get past them.
#include <fstream>
#include <sstream>

#include "connectors/file/src/input_progress.hpp"
#include "connectors/kafka/src/cursor.hpp"
#include "connectors/kafka/src/identity.hpp"
#include "core/tests/support/scratch.hpp"
#include "job/src/cluster/registry_values.hpp"
#include "node/src/records.hpp"
#include "samples.hpp"
#include "state/src/generation.hpp"
#include "state/src/log_segment.hpp"
#include "state/src/savepoint_files.hpp"
#include "state/src/snapshot.hpp"
#include "state/src/tables.hpp"
#include "tine/detail/checksummed.hpp"
#include "tine/detail/file.hpp"
#include "tine/detail/outbox.hpp"
#include "tine/detail/savepoint.hpp"
#include "tine/detail/slot_log.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;

const test::Scratch& scratch() {
  static const test::Scratch directory;
  return directory;
}

void put_file(const std::filesystem::path& path, std::string_view bytes) {
  // Some file systems sync a file that is overwritten.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
}

/// Writes the hash of `checked` at `at`.
void mend(std::string& bytes, std::size_t at, std::string_view checked) {
  const std::uint64_t hash = stable_hash(checked);
  std::memcpy(&bytes[at], &hash, sizeof hash);
}

std::string sample_changes() {
  Buffer rows;
  put_change(rows, {.row = {"key", "value"}});
  put_change(rows, {.row = {"a key of over sixteen bytes", "", Time(Duration(7))}, .version = 2});
  put_change(rows, {.row = {"key"}, .erased = true, .existed = true, .was_due = Time(Duration(3))});
  std::string changes;
  put_section(changes, 0, 1, rows.view());
  put_section(changes, 1, 0, "");
  put_section(changes, 0, 1, rows.view());
  return changes;
}

std::string sample_outbox() {
  OutboxWriter writer("out", 0, {.record_bytes = 100});
  const RawHeader headers[] = {{"trace", "abc"}, {"null", std::nullopt}};
  writer.add({.key = "key", .headers = headers, .timestamp = Time(Duration(5))},
             [](std::string& out) { out += "value"; });
  writer.add_tombstone({.key = "gone"});
  std::string outbox;
  writer.seal(outbox);
  return outbox;
}

Delta sample_delta(TxId txid) {
  return {txid, std::make_shared<const std::string>(sample_changes()),
          std::make_shared<const std::string>(sample_outbox())};
}

void read_delta(std::string_view bytes) {
  static const Catalog catalog = sample_catalog();
  Generation generation(catalog);
  generation.add({1, std::make_shared<const std::string>(bytes), std::make_shared<std::string>()});
  std::map<std::pair<StateId, Shard>, std::map<std::string_view, std::string_view>> newest;
  accepts([&] { generation.changes(0, 1).sorted(1, false); });
  for_each_section(bytes, [&](StateId state, Shard shard, std::string_view rows) {
    for (ByteReader in(rows); !in.done();) {
      const StoredRow row = read_change(in).row;
      newest[{state, shard}][row.key] = row.value;
    }
  });
  for (const auto& [place, rows] : newest) {
    const ShardChanges& changes = generation.changes(place.first, place.second);
    const auto sorted = changes.sorted(1, true);
    insist(sorted->size() == rows.size(), "sorting keeps one change of each key");
    auto next = sorted->begin();
    for (const auto& [key, value] : rows) {
      insist(key_at(next->newest) == key && change_at(next->newest).row.value == value &&
                 changes.find(1, key) == next->newest,
             "a scan and a lookup both give a key's last change");
      ++next;
    }
  }
}

void read_outbox(std::string_view bytes) {
  std::int64_t next = 0;
  for_each_outbox_section(bytes, [&](std::size_t /*sink*/, std::string_view rows) {
    for_each_outbox_row(rows, next, [](const RawRecord& record) {
      touch(record.key.value_or(""));
      touch(record.value.value_or(""));
      for (const RawHeader& header : record.headers) touch(header.value.value_or(header.name));
    });
  });
}

/// Keeps its frames as sized strings, one after another.
class FramesInAString final : public FrameLog {
 public:
  explicit FramesInAString(std::string& bytes) : bytes_(bytes) {}

  void append(TxId /*txid*/, std::span<const std::string> frames) override {
    for (const std::string& frame : frames) put_sized(bytes_, frame);
  }
  void scan(TxId /*from*/, const std::function<bool(std::string_view)>& visit) override {
    constexpr std::size_t kUnchecked = 1 + kChecksumBytes;
    for (ByteReader in(bytes_); !in.done();) {
      std::string frame(in.sized());
      if (frame.size() >= kUnchecked) mend(frame, 1, frame.substr(kUnchecked));
      if (!visit(frame)) return;
    }
  }
  void trim(TxId /*through*/) override {}

 private:
  std::string& bytes_;
};

void read_slot_log(std::string_view bytes) {
  std::string frames(bytes);
  SlotLog log(0, std::make_unique<FramesInAString>(frames));
  log.follow({{1, 1}, {2, 2}});
  TxId last = 0;
  log.replay(0, 2, [&](const Delta& delta) { insist(delta.txid == ++last, "txids are in order"); });
  insist(last == 2, "a replay that succeeds gives every txid");
}

Inputs slot_log_seeds() {
  std::string frames;
  SlotLog log(0, std::make_unique<FramesInAString>(frames), 64);
  log.append(1, sample_delta(1));
  log.append(1, sample_delta(2));
  log.append(2, sample_delta(2));
  return {frames};
}

constexpr SegmentName kSegment{1, 1};

const Database& database() {
  static const Database opened = [] {
    std::filesystem::create_directories(scratch() / "data/log");
    return Database(scratch() / "data", nullptr, Database::Access::create, {});
  }();
  return opened;
}

void read_log_segment(std::string_view given) {
  constexpr std::size_t kBodyHashAt = 9;
  constexpr std::size_t kHeaderHashAt = 17;
  constexpr std::size_t kBodyAt = 25;
  std::string bytes(given);
  for (std::size_t at = 0; bytes.size() - at >= kBodyAt;) {
    const std::string_view frame = std::string_view(bytes).substr(at);
    const auto size = ByteReader(frame.substr(1)).raw<std::uint64_t>();
    const std::string_view body = frame.substr(kBodyAt, size);
    mend(bytes, at + kBodyHashAt, body);
    mend(bytes, at + kHeaderHashAt, frame.substr(0, kHeaderHashAt));
    at += kBodyAt + body.size();
  }
  put_file(segment_path(database(), kSegment), bytes);
  const auto visit = [](const Delta& delta) { touch(*delta.changes + *delta.outbox); };
  if (!read_segment(database(), kSegment, 0, visit)) throw Error("it has no whole frame");
}

Inputs log_segment_seeds() {
  const std::string path = segment_path(database(), kSegment);
  std::unique_ptr<rocksdb::WritableFile> file;
  database().check(database().env().NewWritableFile(path, &file, {}));
  write_frame(database(), *file, sample_entry(0), {}, {});
  write_frame(database(), *file, sample_entry(2), sample_entry(0).progress,
              std::array{sample_delta(1), sample_delta(2)});
  database().check(file->Close());
  return {(std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str()};
}

// The files that these two name are not opened, for a name that is wrong could be any file's.
void insist_on_plain_name(const std::filesystem::path& name) {
  insist(name == name.filename() && name != "..", "an index names only its own files");
}

void read_snapshot_index(std::string_view bytes) {
  put_file(scratch() / "SNAPSHOT", with_checksum(std::string(bytes)));
  const StoredSnapshot snapshot(scratch().path());
  const SnapshotIndex& index = snapshot.index();
  const auto [first, end] = shards_of(index.placement, index.catalog.shards);
  insist(first < end && end <= index.catalog.shards, "a snapshot has some of the shards");
  for (const StoredFile& file : index.files) insist_on_plain_name(file.name);
}

Inputs snapshot_index_seeds() {
  return {Database::versioned(SnapshotIndex{
      sample_catalog(), {1, 1, 2}, 8, {{"CURRENT", 16, 1}, {"000009.sst", 900, 2, "id"}}})};
}

void read_savepoint_index(std::string_view bytes) {
  put_file(scratch() / kSavepointIndexFile, with_checksum(std::string(bytes)));
  const Savepoint savepoint(scratch().path());
  const SavepointIndex& index = savepoint.index();
  for (const StoredFile& piece : index.pieces) insist_on_plain_name(piece.name);
  insist(shard_of_hash(stable_hash(bytes), index.catalog.shards) < index.catalog.shards,
         "a key has a shard");
  for (const auto& [name, file] : index.files) insist_on_plain_name(name);
}

Inputs savepoint_index_seeds() {
  const SavepointIndex index{
      .catalog = sample_catalog(),
      .txid = 8,
      .progress = sample_entry(8).progress,
      .workers = 1,
      .undelivered = {{"out", 2}},
      .files = {{kSavepointRowsFile, {40, 1}}, {savepoint_output_file(0), {30, 2}}}};
  return {static_cast<char>(kSavepointVersion) + encoded(index)};
}

void read_savepoint_rows(std::string_view bytes) {
  static const Catalog catalog = sample_catalog();
  for (SavedBlock rows{ByteReader(bytes), catalog}; !rows.done();) {
    const auto [key, stored] = rows.next();
    touch(key);
    touch(table_row(key, stored).row.value);
  }
}

std::string stored_row(std::string_view value, Time due, std::uint32_t version) {
  Buffer stored;
  put_table_value(stored, {"", value, due}, version);
  return std::string(stored.view());
}

Inputs savepoint_rows_seeds() {
  std::string block = "\1\1";
  for (const Time due : {kNotDue, Time(Duration(7))}) {
    put_sized(block, "key");
    put_sized(block, stored_row("\1v", due, 1));
  }
  return {block};
}

/// A state's description, and the key and value of one of its rows in RocksDB.
using DescribedRow = std::tuple<StateSpec, std::string, std::string>;

void read_table_row(std::string_view bytes) {
  const auto [spec, key, stored] = decoded<DescribedRow>(bytes);
  std::string converted;
  touch(RowVersions(Catalog{.states = {spec}}).newest(0, table_row(key, stored), converted).value);
}

Inputs table_row_seeds() {
  const auto state = [](bool tagged, const Schema& before, const Schema& after) {
    return StateSpec{.key = schema_of<bool>(), .tagged = tagged, .layouts = {before, after}};
  };
  using Narrow = std::pair<std::monostate, std::pair<int, int>>;
  const Schema layout = schema_of<Narrow>();
  return {encoded(DescribedRow{state(false, layout, layout), "\1", stored_row("\2\4", kNotDue, 1)}),
          encoded(DescribedRow{state(true, layout, layout), "\1\1", stored_row("\2", Time(), 1)})};
}

void read_ledger(std::string_view bytes) {
  const std::string stored(bytes);
  if (accepts([&] { unversioned<Catalog>(kCatalog, stored); })) return;
  auto head = unversioned<LedgerHead>(kLedger, stored);
  ClusterRecord& record = head.record;
  complete(record.entry.progress, head.abridgement, sample_entry(1).progress);
  for (WorkerId slot = 0; slot < record.seats.size(); ++slot) {
    for (const RestorePoint& point : restore_points(record.layout, slot)) {
      for (const Snapshot& snapshot : point.snapshots) is_obsolete(record.layout, snapshot);
    }
    accepts([&] { can_reuse(record, slot, DiskState{{1, slot, 2}, 4}); });
  }
}

Inputs ledger_seeds() {
  return {versioned(LedgerHead{sample_record(), {{0, 7}}, Abridgement{{2, {1}}, {1, {0}}}}),
          versioned(sample_catalog())};
}

void read_position(std::string_view bytes) {
  if (accepts([&] { kafka::from_token(bytes); })) return;
  if (accepts([&] { kafka::decode_cursor(std::string(bytes), "topic"); })) return;
  insist_on_round_trip(bytes,
                       [](std::string_view it) { return to_token(from_token(std::string(it))); });
}

Inputs position_seeds() {
  return {kafka::to_token({"cluster", kafka::Anchor{41, 1000, 7}}),
          kafka::to_token({"cluster", std::nullopt, {1, 2}}), kafka::encode_cursor({8}),
          kafka::encode_cursor({8, {{3, 4}}}),
          to_token(InputProgress{{"a b", {10, 2, 3, 12, 5, true}}, {"c", {1, 0, 9, 1, 6}}})};
}

std::unique_ptr<Sink> file_sink() { return make_file_sink(scratch() / "output", {}, false); }

void read_file_cursor(std::string_view bytes) {
  put_file(scratch() / ".output.tine-cursor", bytes);
  file_sink()->peek_cursor();
}

Inputs file_cursor_seeds() {
  const auto path = scratch() / ".output.tine-cursor";
  std::filesystem::remove(path);
  file_sink()->open();
  return {(std::ostringstream() << std::ifstream(path).rdbuf()).str()};
}

/// The table of jobs, and the status of each node.
using NodeRecords = std::pair<node::Table, std::vector<node::NodeStatus>>;

void read_node_records(std::string_view bytes) {
  const auto [table, nodes] =
      node::restored<NodeRecords>(with_checksum(node::kNodeFormat + std::string(bytes)), "a node");
  const node::Overview overview{.table = table, .nodes = nodes};
  for (const node::JobRecord& job : table.jobs) {
    touch(overview.trouble(job));
    const std::size_t places = job.places.size() + job.retiring.size();
    insist(overview.addresses(job, "near").size() <= places, "a place has one address");
  }
}

Inputs node_record_seeds() {
  const node::JobRecord job{
      .name = "job", .id = "job-1", .places = {{1, "near"}, {2, "far"}, {3, ""}}};
  node::JobRecord upgrading = job;
  upgrading.retiring = {{1, "near"}};
  upgrading.places = {{2, "far"}};
  const auto node = [&](const std::string& id, std::uint32_t number, node::ProcessState state) {
    return node::NodeStatus{
        .id = id, .processes = {{.job = job.id, .number = number, .run = 1, .state = state}}};
  };
  return {encoded(NodeRecords{{.jobs = {job}, .outcomes = {{"request", "failure"}}},
                              {node("near", 1, node::ProcessState::running),
                               node("far", 2, node::ProcessState::restarting)}}),
          encoded(NodeRecords{{.jobs = {upgrading}},
                              {node("near", 1, node::ProcessState::running),
                               node("far", 2, node::ProcessState::running)}})};
}

}  // namespace

std::vector<Target> stored_targets() {
  return {{"deltas", read_delta, [] { return Inputs{sample_changes()}; }},
          {"outboxes", read_outbox, [] { return Inputs{sample_outbox()}; }},
          {"slot-log", read_slot_log, slot_log_seeds},
          {"log-segments", read_log_segment, log_segment_seeds},
          {"snapshots", read_snapshot_index, snapshot_index_seeds},
          {"savepoints", read_savepoint_index, savepoint_index_seeds},
          {"savepoint-rows", read_savepoint_rows, savepoint_rows_seeds},
          {"table-rows", read_table_row, table_row_seeds},
          {"ledger", read_ledger, ledger_seeds},
          {"positions", read_position, position_seeds},
          {"file-cursors", read_file_cursor, file_cursor_seeds},
          {"node-records", read_node_records, node_record_seeds}};
}

}  // namespace tine::fuzz
