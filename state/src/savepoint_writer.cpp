#include <fmt/core.h>

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "files.hpp"
#include "savepoint_files.hpp"
#include "tables.hpp"
#include "tine/detail/checksummed.hpp"
#include "tine/detail/savepoint.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBlockBytes = std::size_t{1} << 20;

/// Fills a new directory.
class SavepointWriter {
 public:
  SavepointWriter(fs::path directory, const Committed& committed,
                  const std::function<void()>& check_time)
      : directory_(std::move(directory)),
        view_(*committed.view),
        check_time_(check_time),
        index_{view_.catalog(), view_.txid(), *committed.progress} {
    create_synced_folders(directory_);
  }

  void add_rows() {
    const fs::path path = directory_ / kSavepointRowsFile;
    rocksdb::EnvOptions options;
    options.allow_fallocate = false;
    options.use_mmap_writes = false;
    check(rocksdb::Env::Default()->NewWritableFile(path, &rows_, options));
    for (std::uint32_t shard = 0; shard < index_.catalog.shards; ++shard) {
      for (std::size_t state = 0; state < index_.catalog.states.size(); ++state) {
        add_blocks(static_cast<Shard>(shard), static_cast<StateId>(state));
      }
    }
    const std::uint64_t size = rows_->GetFileSize();
    check(rows_->Sync());
    check(rows_->Close());
    index_.files[kSavepointRowsFile] = {size, checksum_file(path, size, {}, [&] {
                                          check_time_();
                                          return false;
                                        })};
  }

  void add_output(const std::vector<SavedOutput>& batches) {
    const std::string name = savepoint_output_file(index_.workers++);
    if (batches.empty()) return;
    for (const SavedOutput& batch : batches) index_.undelivered[batch.sink] += batch.rows;
    const std::string bytes = encoded(batches);
    write_synced_file(directory_ / name, bytes);
    index_.files[name] = {bytes.size(), stable_hash(bytes)};
  }

  const SavepointIndex& finish() const {
    write_synced_file(directory_ / kSavepointIndexFile,
                      with_checksum(static_cast<char>(kSavepointVersion) + encoded(index_)));
    sync_folder(directory_);
    return index_;
  }

 private:
  void add_blocks(Shard shard, StateId state) {
    const StateSpec& spec = index_.catalog.states[state];
    if (spec.retired) return;
    check_time_();
    const auto cursor = view_.scan(state, shard, {}, {});
    std::string block;
    Buffer value;
    while (const StoredRow* row = cursor->next()) {
      if (block.empty()) {
        put_varint(block, shard);
        put_varint(block, state);
      }
      value.clear();
      put_table_value(value, *row, spec.version());
      put_sized(block, row->key);
      put_sized(block, value.view());
      ++index_.rows;
      if (block.size() >= kBlockBytes) end_block(block);
    }
    if (!block.empty()) end_block(block);
  }

  void end_block(std::string& block) {
    check_time_();
    std::string size;
    put_raw(size, std::uint64_t{block.size()});
    check(rows_->Append(size));
    check(rows_->Append(block));
    block.clear();
  }

  const fs::path directory_;
  const View& view_;
  const std::function<void()>& check_time_;
  SavepointIndex index_;
  std::unique_ptr<rocksdb::WritableFile> rows_;
};

}  // namespace

SavepointIndex write_savepoint(const fs::path& to, const Committed& committed,
                               std::uint32_t workers,
                               const std::function<std::vector<SavedOutput>(std::uint32_t)>& output,
                               const std::function<void()>& check_time) {
  if (to.empty()) throw Error("name the new directory that is to hold the savepoint");
  if (const Catalog& catalog = committed.view->catalog();
      catalog.before && committed.progress->catalog.version < catalog.version) {
    throw Error(
        "the job's upgrade takes effect with its first commit, and only then can it take a "
        "savepoint; activate it if it is inactive, and ask again");
  }
  fs::path whole = fs::absolute(to).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  const fs::path partial =
      whole.string() + ".partial-" + to_string(boost::uuids::random_generator()());
  std::error_code error;
  try {
    if (fs::exists(whole, error) && !(fs::is_directory(whole, error) && fs::is_empty(whole, error)))
      throw StorageFailure("it exists already; name a new directory");
    SavepointWriter writer(partial, committed, check_time);
    writer.add_rows();
    for (std::uint32_t slot = 0; slot < workers; ++slot) writer.add_output(output(slot));
    SavepointIndex index = writer.finish();
    fs::rename(partial, whole, error);
    if (error) throw StorageFailure(error.message());
    sync_folder(whole.parent_path());
    return index;
  } catch (const Error& failure) {
    fs::remove_all(partial, error);
    throw Error(fmt::format("cannot write the savepoint {}: {}", whole.string(), failure.what()));
  } catch (...) {
    fs::remove_all(partial, error);
    throw;
  }
}

}  // namespace tine::detail
