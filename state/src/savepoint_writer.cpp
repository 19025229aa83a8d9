#include <fmt/core.h>
#include <xxhash.h>

#include "savepoint_files.hpp"
#include "tables.hpp"
#include "tine/detail/checksummed.hpp"
#include "tine/detail/savepoint.hpp"
#include "tine/detail/zstd_frame.hpp"

namespace tine::detail {
namespace {

/// The mean size of a piece, before it is compressed.
constexpr std::size_t kPieceBytes = std::size_t{1} << 20;
constexpr int kCompressionLevel = 1;

/// Its server's absence is no reason to read the rows again.
template <class Write>
auto insisting(Write write) try {
  return write();
} catch (const Retry& trouble) {
  throw StorageFailure(trouble.what());
}

class SavepointWriter {
 public:
  SavepointWriter(const SavepointTarget& target, const Committed& committed,
                  const std::function<void()>& check_time)
      : files_(target.folder, "", 1),
        view_(*committed.view),
        check_time_(check_time),
        index_{view_.catalog(), view_.txid(), *committed.progress} {
    if (target.previous != nullptr)
      files_.may_share(target.previous->files(), target.previous->index().pieces);
  }

  void add_rows() {
    for (std::uint32_t shard = 0; shard < index_.catalog.shards; ++shard) {
      for (std::size_t state = 0; state < index_.catalog.states.size(); ++state) {
        add_blocks(static_cast<Shard>(shard), static_cast<StateId>(state));
      }
    }
    end_piece();
  }

  void add_output(const std::vector<SavedOutput>& batches) {
    const std::string name = savepoint_output_file(index_.workers++);
    if (batches.empty()) return;
    for (const SavedOutput& batch : batches) index_.undelivered[batch.sink] += batch.rows;
    const StoredFile file = add_file(name, "", encoded(batches));
    index_.files[name] = {file.size, file.checksum};
  }

  const SavepointIndex& finish() {
    insisting([&] {
      files_.finish(kSavepointIndexFile,
                    with_checksum(static_cast<char>(kSavepointVersion) + encoded(index_)));
    });
    return index_;
  }

 private:
  void add_blocks(Shard shard, StateId state) {
    const StateSpec& spec = index_.catalog.states[state];
    if (spec.retired) return;
    check_time_();
    const auto cursor = view_.scan(state, shard, {}, {});
    Buffer value;
    while (const StoredRow* row = cursor->next()) {
      const std::size_t before = block_.size();
      if (block_.empty()) {
        put_varint(block_, shard);
        put_varint(block_, state);
      }
      value.clear();
      put_table_value(value, *row, spec.version());
      put_sized(block_, row->key);
      put_sized(block_, value.view());
      ++index_.rows;
      // Keys choose where pieces end, so that a row that comes or goes changes only its own.
      if (XXH3_64bits_withSeed(row->key.data(), row->key.size(), state + 1U) % kPieceBytes <
              block_.size() - before ||
          piece_.size() + block_.size() >= 4 * kPieceBytes) {
        end_piece();
      }
    }
    end_block();
  }

  void end_block() {
    if (block_.empty()) return;
    put_raw(piece_, std::uint64_t{block_.size()});
    piece_ += block_;
    block_.clear();
  }

  void end_piece() {
    end_block();
    if (piece_.empty()) return;
    check_time_();
    std::string identity;
    put_raw(identity, XXH3_128bits(piece_.data(), piece_.size()));
    const std::optional<StoredFile> same = files_.shared(identity);
    index_.pieces.push_back(same ? *same
                                 : add_file(fmt::format("rows-{}", index_.pieces.size()), identity,
                                            to_zstd_frame(piece_, kCompressionLevel)));
    piece_.clear();
  }

  StoredFile add_file(const std::string& name, const std::string& identity,
                      std::string_view bytes) {
    return insisting(
        [&] { return files_.add(name, identity, [&](const TakeBytes& take) { take(bytes); }); });
  }

  FileWriter files_;
  const View& view_;
  const std::function<void()>& check_time_;
  SavepointIndex index_;
  std::string block_;
  std::string piece_;
};

}  // namespace

SavepointIndex write_savepoint(const SavepointTarget& target, const Committed& committed,
                               std::uint32_t workers,
                               const std::function<std::vector<SavedOutput>(std::uint32_t)>& output,
                               const std::function<void()>& check_time) {
  if (is_tentative(committed.view->catalog(), *committed.progress)) {
    throw Error(
        "the job's upgrade takes effect with its first commit, and only then can it take a "
        "savepoint; activate it if it is inactive, and ask again");
  }
  try {
    std::optional<SavepointWriter> writer;
    insisting([&] {
      std::error_code ignored;
      if (std::filesystem::is_regular_file(target.folder.local().value_or(""), ignored) ||
          !target.folder.objects().empty())
        throw StorageFailure("it exists already; name a new directory");
      writer.emplace(target, committed, check_time);
    });
    writer->add_rows();
    for (std::uint32_t slot = 0; slot < workers; ++slot) writer->add_output(output(slot));
    return writer->finish();
  } catch (const Error& failure) {
    throw Error(
        fmt::format("cannot write the savepoint {}: {}", target.folder.string(), failure.what()));
  }
}

}  // namespace tine::detail
