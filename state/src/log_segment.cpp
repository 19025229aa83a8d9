#include "log_segment.hpp"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <charconv>

#include "tine/detail/abridgement.hpp"

namespace tine::detail {
namespace {

constexpr std::uint8_t kFrameVersion = 2;
constexpr std::size_t kDigits = 20;
constexpr std::size_t kCheckedHeaderBytes = 17;
constexpr std::size_t kHeaderBytes = kCheckedHeaderBytes + 8;

using DeltaSizes = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

std::string file_name(SegmentName name) {
  return fmt::format("{0:0{2}}-{1:0{2}}.log", name.first, name.epoch.number(), kDigits);
}

/// False if the file ends first.
bool read_exactly(const Database& database, rocksdb::SequentialFile& file, std::size_t size,
                  std::string& bytes) {
  bytes.resize(size);
  rocksdb::Slice read;
  database.check(file.Read(size, &read, bytes.data()));
  if (read.data() != bytes.data()) bytes = read.ToString();
  bytes.resize(read.size());
  return read.size() == size;
}

/// A power cut can leave a file its new size without the data, which then reads as zeros. `part`
/// has failed its checksum, and ends where the file has been read to.
bool was_never_written(const Database& database, rocksdb::SequentialFile& file,
                       std::string_view part, std::uint64_t end) {
  constexpr std::size_t kSector = 512;
  const auto is_zero = [](std::string_view bytes) {
    return bytes.find_first_not_of('\0') == std::string_view::npos;
  };
  const std::size_t in_last_sector = std::min(part.size(), (end - 1) % kSector + 1);
  if (!is_zero(part.substr(part.size() - in_last_sector))) return false;
  for (std::string rest;;) {
    const bool more = read_exactly(database, file, 128 * kSector, rest);
    if (!is_zero(rest)) return false;
    if (!more) return true;
  }
}

}  // namespace

std::string log_directory(const Database& database) { return database.directory() / "log"; }

std::string segment_path(const Database& database, SegmentName name) {
  return log_directory(database) + "/" + file_name(name);
}

std::optional<SegmentName> parse_segment_name(const std::string& file) {
  SegmentName name;
  if (file.size() != file_name(name).size()) return std::nullopt;
  std::from_chars(file.data(), file.data() + kDigits, name.first);
  std::uint64_t epoch = 0;
  std::from_chars(file.data() + kDigits + 1, file.data() + 2 * kDigits + 1, epoch);
  name.epoch = Epoch(epoch);
  return file_name(name) == file ? std::optional(name) : std::nullopt;
}

FrameSize write_frame(const Database& database, rocksdb::WritableFile& file, LedgerEntry entry,
                      const Progress& before, std::span<const Delta> deltas) {
  const std::optional<Abridgement> abridgement = abridge(entry.progress, before);
  std::string index = encoded(entry);
  encode_value(abridgement, index);
  DeltaSizes sizes;
  for (const Delta& delta : deltas) sizes.emplace_back(delta.changes->size(), delta.outbox->size());
  encode_value(sizes, index);
  std::vector<std::string_view> body{index};
  for (const Delta& delta : deltas) body.insert(body.end(), {*delta.changes, *delta.outbox});

  XXH3_state_t hash;
  XXH3_INITSTATE(&hash);
  XXH3_64bits_reset(&hash);
  std::uint64_t size = 0;
  for (const std::string_view part : body) {
    XXH3_64bits_update(&hash, part.data(), part.size());
    size += part.size();
  }
  std::string pending(1, static_cast<char>(kFrameVersion));
  put_raw(pending, size);
  put_raw(pending, XXH3_64bits_digest(&hash));
  put_raw(pending, stable_hash(pending));

  // Small parts share a system call, and large ones are not copied.
  constexpr std::size_t kLargePart = std::size_t{64} << 10;
  for (const std::string_view part : body) {
    if (part.size() < kLargePart) {
      pending.append(part);
      continue;
    }
    database.check(file.Append(std::exchange(pending, {})));
    database.check(file.Append(part));
  }
  database.check(file.Append(pending));
  database.check(file.Flush());
  database.check(file.Sync());
  // Only a restart reads it, and the next frame is written faster into pages that were just in use.
  if (size >= 16 * kLargePart) file.InvalidateCache(0, 0).PermitUncheckedError();
  return {kHeaderBytes + size, index.size()};
}

std::optional<LedgerEntry> read_segment(const Database& database, SegmentName name, TxId after,
                                        const std::function<void(Delta)>& visit) {
  std::unique_ptr<rocksdb::SequentialFile> file;
  database.check(database.env().NewSequentialFile(segment_path(database, name), &file, {}));
  std::uint64_t file_size = 0;
  database.check(database.env().GetFileSize(segment_path(database, name), &file_size));
  std::uint64_t offset = 0;
  const auto is_sound = [&](std::string_view part, std::string_view checked, std::uint64_t hash) {
    offset += part.size();
    if (stable_hash(checked) == hash) return true;
    if (was_never_written(database, *file, part, offset)) return false;
    database.throw_damaged(fmt::format("a checksum in log/{} does not match", file_name(name)));
  };

  std::optional<LedgerEntry> last;
  std::string header;
  std::string body;
  while (read_exactly(database, *file, kHeaderBytes, header)) {
    ByteReader parts(header);
    const std::string_view checked = parts.take(kCheckedHeaderBytes);
    if (!is_sound(header, checked, parts.raw<std::uint64_t>())) break;
    ByteReader fields(database.unversioned(checked, kFrameVersion));
    const auto size = fields.raw<std::uint64_t>();
    if (size > file_size || !read_exactly(database, *file, size, body)) break;
    if (!is_sound(body, body, fields.raw<std::uint64_t>())) break;

    ByteReader in(body, static_cast<std::uint8_t>(checked.front()));
    auto entry = read_value<LedgerEntry>(in);
    if (in.format() > 1) {
      complete(entry.progress, read_value<std::optional<Abridgement>>(in),
               last ? last->progress : Progress());
    }
    last = std::move(entry);
    const auto sizes = read_value<DeltaSizes>(in);
    TxId txid = last->txid - sizes.size();
    for (const auto& [changes_size, outbox_size] : sizes) {
      const std::string_view changes = in.take(changes_size);
      const std::string_view outbox = in.take(outbox_size);
      if (++txid <= after) continue;
      visit({txid, std::make_shared<const std::string>(changes),
             std::make_shared<const std::string>(outbox)});
    }
  }
  return last;
}

}  // namespace tine::detail
