#include "tine/detail/stored_files.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <random>

#include "directory.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

/// Of bytes that come piece by piece.
class RunningSum {
 public:
  RunningSum() { XXH3_64bits_reset(state_.get()); }

  void add(std::string_view bytes) {
    XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
    size += bytes.size();
  }
  std::uint64_t checksum() const { return XXH3_64bits_digest(state_.get()); }

  std::uint64_t size = 0;

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

Location ancestor_of(Location folder, std::ptrdiff_t steps) {
  while (steps-- > 0) folder = folder.parent();
  return folder;
}

}  // namespace

Location FileReader::home_of(const StoredFile& file) const {
  if (file.home.empty()) return folder_;
  return ancestor_of(folder_, std::ranges::count(file.home, '/') + 1) / file.home;
}

void FileReader::throw_unsound(const StoredFile& file, std::string_view how) const {
  throw Damaged(
      fmt::format("{} {}", file.home.empty() ? inner_ + file.name : place_of(file).string(), how));
}

void FileReader::check_size(const StoredFile& file) const {
  if (!listed_.contains(file.home)) listed_.emplace(file.home, home_of(file).objects());
  const ObjectSizes& sizes = listed_[file.home];
  const auto found = sizes.find(inner_ + file.name);
  if (found == sizes.end()) throw_unsound(file, "is missing");
  if (found->second != file.size)
    throw_unsound(file, fmt::format("has {} bytes, not {}", found->second, file.size));
}

void FileReader::read(const StoredFile& file, const TakeBytes& take) const {
  RunningSum sum;
  const bool is_there = place_of(file).read([&](std::string_view bytes) {
    sum.add(bytes);
    if (sum.size > file.size) throw_unsound(file, fmt::format("has more than {} bytes", file.size));
    take(bytes);
  });
  if (!is_there) throw_unsound(file, "is missing");
  if (sum.size != file.size)
    throw_unsound(file, fmt::format("has {} bytes, not {}", sum.size, file.size));
  if (sum.checksum() != file.checksum) throw_unsound(file, "fails its checksum");
}

FileWriter::FileWriter(Location folder, std::string inner, int depth)
    : folder_(std::move(folder)), inner_(std::move(inner)), depth_(depth) {
  // Whoever began it before may still be writing.
  if (!folder_.objects().empty())
    home_ = fmt::format("{}.again-{:08x}", home_name(folder_), std::random_device()());
}

FileWriter::~FileWriter() {
  try {
    const Location root = ancestor_of(folder_, depth_);
    for (const std::string& name : written_) root.remove(name);
  } catch (const std::exception&) {
    return;  // No manifest names what is left.
  }
}

std::string FileWriter::home_name(Location folder) const {
  std::string name = (folder / "file").parent().name();
  for (int part = 1; part < depth_; ++part) name.insert(0, (folder = folder.parent()).name() + "/");
  return name;
}

void FileWriter::may_share(const FileReader& earlier, const std::vector<StoredFile>& files) {
  if (ancestor_of(earlier.folder(), depth_) != ancestor_of(folder_, depth_)) return;
  std::vector<StoredFile> offered = files;
  std::erase_if(offered, [](const StoredFile& file) { return file.identity.empty(); });
  if (offered.empty()) return;
  try {
    for (const StoredFile& file : offered) earlier.check_size(file);
    earlier.read(offered[std::random_device()() % offered.size()], [](std::string_view) {});
  } catch (const Damaged& damage) {
    return log_warning(
        fmt::format("{} is damaged ({}), so {} is a whole new copy; check that storage",
                    earlier.folder().string(), damage.what(), folder_.string()));
  }
  for (StoredFile& file : offered) {
    if (file.home.empty()) file.home = home_name(earlier.folder());
    sharable_[file.identity] = file;
  }
}

std::optional<StoredFile> FileWriter::shared(const std::string& identity) const {
  const auto found = sharable_.find(identity);
  return found == sharable_.end() ? std::nullopt : std::optional(found->second);
}

StoredFile FileWriter::add(std::string name, std::string identity,
                           const std::function<void(const TakeBytes&)>& fill) {
  StoredFile file{.name = std::move(name), .identity = std::move(identity), .home = home_};
  written_.push_back((home_.empty() ? home_name(folder_) : home_) + "/" + inner_ + file.name);
  const std::unique_ptr<Upload> upload = FileReader(folder_, inner_).place_of(file).create();
  RunningSum sum;
  fill([&](std::string_view bytes) {
    sum.add(bytes);
    upload->append(bytes);
  });
  upload->finish();
  file.size = sum.size;
  file.checksum = sum.checksum();
  return file;
}

void FileWriter::finish(const std::string& manifest, std::string_view bytes) {
  // A write that fails may have landed.
  written_.clear();
  (folder_ / manifest).put(bytes);
}

void delete_unnamed(const Location& root, const std::string& folder, const std::string& manifest,
                    const std::set<std::string>& named) {
  if (const auto path = (root / folder).local(); path && std::filesystem::is_symlink(*path)) return;
  ObjectSizes objects = (root / folder).objects();
  if (objects.erase(manifest) > 0) root.remove(folder + "/" + manifest);
  const Location whole = (root / folder / manifest).parent();
  for (const auto& [name, size] : objects) {
    if (!named.contains((whole / name).string())) root.remove(folder + "/" + name);
  }
}

}  // namespace tine::detail
