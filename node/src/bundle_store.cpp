#include "tine/node/bundle_store.hpp"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>

#include "records.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/node/crypto.hpp"

namespace tine::node {
namespace {

using detail::BundleFile;

constexpr std::size_t kLongestPath = 1024;
constexpr std::size_t kLongestFileName = 255;
/// Longer than any submission may take.
constexpr auto kUnusedLife = std::chrono::hours(2);

void check_sum(const std::string& sum) {
  if (sum.size() == 64 && sum.find_first_not_of("0123456789abcdef") == std::string::npos) return;
  throw Error("a file's checksum must be its SHA-256, as 64 lower-case hex digits");
}

void check_path(const std::string& path) {
  const auto is_name = [](const std::string& name) {
    return !name.empty() && name != "." && name != ".." && name.size() <= kLongestFileName &&
           std::ranges::none_of(name, [](unsigned char c) { return c < ' '; });
  };
  std::vector<std::string> names;
  if (path.size() <= kLongestPath &&
      std::ranges::all_of(boost::split(names, path, [](char c) { return c == '/'; }), is_name)) {
    return;
  }
  throw Error(
      fmt::format("{} is not a path inside the bundle: it must be at most {} bytes of "
                  "names joined by '/', none of them empty, \".\" or \"..\"",
                  detail::in_quotes(path.substr(0, 200)), kLongestPath));
}

void check_size(std::uint64_t bytes) {
  if (bytes <= kMaxBundleBytes) return;
  throw Error(fmt::format("a bundle may have at most {} GiB", kMaxBundleBytes >> 30));
}

/// Keeps it from the next sweep. False if there is no such file.
bool touch(const fs::path& file) {
  std::error_code error;
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  return fs::exists(file);
}

}  // namespace

BundleStore::BundleStore(fs::path directory, std::string node)
    : directory_(std::move(directory)), node_(std::move(node)) {
  // A bundle may hold secrets.
  if (fs::create_directories(directory_)) fs::permissions(directory_, fs::perms::owner_all);
}

std::uint64_t BundleStore::upload(const std::string& sum, std::uint64_t size, std::uint64_t offset,
                                  const std::string& chunk) {
  check_sum(sum);
  check_size(size);
  if (chunk.size() > detail::kMaxChunkBytes || offset > size || chunk.size() > size - offset) {
    throw Error("a chunk must have at most 1 MiB, and lie within its file");
  }
  const std::lock_guard lock(uploading_);
  if (touch(directory_ / sum)) return size;
  const fs::path part = directory_ / fmt::format("{}.{}.{}", sum, size, node_);
  if (offset == size_of(part)) append_file(part, chunk);
  if (const std::uint64_t held = size_of(part); held < size) return held;
  if (sha256_of_file(part) != sum) {
    fs::remove(part);
    throw Error(fmt::format("what was uploaded does not have the checksum {}; send it again", sum));
  }
  sync_path(part);
  fs::rename(part, directory_ / sum);
  sync_path(directory_);
  return size;
}

std::string BundleStore::add(const detail::Bundle& bundle) const {
  if (bundle.files.size() > kMaxBundleFiles) {
    throw Error(fmt::format("a bundle may have at most {} files", kMaxBundleFiles));
  }
  std::set<fs::path> paths;
  std::uint64_t bytes = 0;
  for (const BundleFile& file : bundle.files) {
    check_path(file.path);
    check_sum(file.sha256);
    if (!paths.insert(file.path).second) throw Error("the bundle has two files " + file.path);
    if (!touch(directory_ / file.sha256)) throw Error(file.path + " has not been uploaded");
    check_size(bytes += size_of(directory_ / file.sha256));
  }
  for (const fs::path& path : paths) {
    // Paths sort name by name, so what is under one comes straight after it.
    const auto next = paths.upper_bound(path);
    if (next != paths.end() && next->native().starts_with(path.native() + "/")) {
      throw Error(path.string() + " is both a file and a directory of the bundle");
    }
  }
  const auto entry = std::ranges::find(bundle.files, bundle.entry, &BundleFile::path);
  if (entry == bundle.files.end()) throw Error("the bundle's entry is not one of its files");
  if (!entry->executable) throw Error(bundle.entry + " is not executable");

  const std::string manifest = stored(bundle.files);
  std::string sum = sha256(manifest);
  replace_file(directory_ / sum, manifest);
  return sum;
}

std::vector<BundleFile> BundleStore::files_of(const std::string& manifest) const {
  check_sum(manifest);
  const std::string bytes = read_file(directory_ / manifest);
  if (sha256(bytes) != manifest) drop_damaged(manifest);
  return restored<std::vector<BundleFile>>(bytes, (directory_ / manifest).string());
}

/// So that the next upload of it is not skipped.
void BundleStore::drop_damaged(const std::string& sum) const {
  const bool existed = fs::remove(directory_ / sum);
  throw Error(fmt::format("the bundle's file {} is {}; send it again with `tine upgrade`",
                          (directory_ / sum).string(), existed ? "damaged" : "missing"));
}

void BundleStore::unpack(const std::string& manifest, const fs::path& target) const {
  if (fs::exists(target)) return;
  const fs::path draft = target.string() + ".draft";
  fs::remove_all(draft);
  for (const BundleFile& file : files_of(manifest)) {
    check_path(file.path);
    check_sum(file.sha256);
    const fs::path original = directory_ / file.sha256;
    if (!fs::exists(original) || sha256_of_file(original) != file.sha256) drop_damaged(file.sha256);
    const fs::path copy = draft / file.path;
    fs::create_directories(copy.parent_path());
    fs::copy_file(original, copy);
    fs::permissions(copy, fs::perms(file.executable ? 0700 : 0600));
    sync_path(copy);
  }
  fs::rename(draft, target);
}

void BundleStore::sweep(const std::set<std::string>& manifests) const {
  std::set<std::string> used = manifests;
  for (const std::string& manifest : manifests) {
    for (const BundleFile& file : files_of(manifest)) used.insert(file.sha256);
  }
  const auto oldest = fs::file_time_type::clock::now() - kUnusedLife;
  for (const fs::directory_entry& file : fs::directory_iterator(directory_)) {
    if (!used.contains(file.path().filename()) && file.last_write_time() < oldest) fs::remove(file);
  }
}

}  // namespace tine::node
