#include "tine/node/bundle_store.hpp"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>

#include "records.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/detail/sha256.hpp"
#include "tine/node/crypto.hpp"

namespace tine::node {
namespace {

using detail::BundleFile;

constexpr std::uint64_t kMaxBundleBytes = std::uint64_t{4} << 30;
constexpr std::size_t kMaxBundleFiles = 10'000;
constexpr std::size_t kLongestPath = 1024;
constexpr std::size_t kLongestFileName = 255;
/// Longer than any submission may take.
constexpr auto kUnusedLife = std::chrono::hours(3);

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

/// A claim is an empty object named SUM.TIME, with the time in milliseconds.
std::string claim_of(const std::string& sum, Time time) {
  return fmt::format("{}.{:015}", sum, time.time_since_epoch().count());
}

}  // namespace

void check_bundle_bytes(std::uint64_t bytes) {
  if (bytes <= kMaxBundleBytes) return;
  throw Error(fmt::format("a bundle may have at most {} GiB", kMaxBundleBytes >> 30));
}

void check_bundle_files(std::size_t files) {
  if (files <= kMaxBundleFiles) return;
  throw Error(fmt::format("a bundle may have at most {} files", kMaxBundleFiles));
}

BundleStore::BundleStore(detail::Location place, fs::path parts)
    : place_(std::move(place)), parts_(std::move(parts)) {
  // A bundle may hold secrets.
  for (const fs::path& folder : {parts_, place_.local().value_or(parts_)}) {
    if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
  }
}

bool BundleStore::read(const std::string& sum, const detail::TakeBytes& take) const {
  check_sum(sum);
  detail::Sha256 digest;
  const bool is_there = (place_ / sum).read([&](std::string_view bytes) {
    digest.add(bytes);
    take(bytes);
  });
  return is_there && digest.hex() == sum;
}

bool BundleStore::claim(const std::string& sum) const {
  (place_ / claim_of(sum, floor<std::chrono::hours>(wall_time()))).put("");
  return read(sum, [](std::string_view /*bytes*/) {});
}

std::uint64_t BundleStore::upload(const std::string& sum, std::uint64_t size, std::uint64_t offset,
                                  const std::string& chunk) {
  check_sum(sum);
  check_bundle_bytes(size);
  if (chunk.size() > detail::kMaxChunkBytes || offset > size || chunk.size() > size - offset) {
    throw Error("a chunk must have at most 1 MiB, and lie within its file");
  }
  const std::lock_guard lock(uploading_);
  const fs::path part = parts_ / fmt::format("{}.{}", sum, size);
  if (!fs::exists(part) && claim(sum)) return size;
  if (offset == size_of(part)) append_file(part, chunk);
  if (const std::uint64_t held = size_of(part); held < size) return held;
  if (sha256_of_file(part) != sum) {
    fs::remove(part);
    throw Error(fmt::format("what was uploaded does not have the checksum {}; send it again", sum));
  }
  const std::unique_ptr<detail::Upload> object = (place_ / sum).create();
  read_blocks(part, [&](std::string_view block) { object->append(block); });
  object->finish();
  fs::remove(part);
  return size;
}

std::string BundleStore::add(const detail::Bundle& bundle) const {
  check_bundle_files(bundle.files.size());
  const detail::ObjectSizes sizes = place_.objects();
  std::set<fs::path> paths;
  std::uint64_t bytes = 0;
  for (const BundleFile& file : bundle.files) {
    check_path(file.path);
    check_sum(file.sha256);
    if (!paths.insert(file.path).second) throw Error("the bundle has two files " + file.path);
    if (!sizes.contains(file.sha256)) throw Error(file.path + " has not been uploaded");
    check_bundle_bytes(bytes += sizes.at(file.sha256));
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
  if (!claim(sum)) (place_ / sum).put(manifest);
  return sum;
}

std::vector<BundleFile> BundleStore::files_of(const std::string& manifest) const {
  std::string bytes;
  if (!read(manifest, [&](std::string_view more) { bytes += more; })) throw_lost(manifest);
  return restored<std::vector<BundleFile>>(bytes, (place_ / manifest).string());
}

void BundleStore::throw_lost(const std::string& sum) const {
  throw Error(fmt::format("the bundle's file {} is {}; send it again with `tine upgrade`",
                          (place_ / sum).string(),
                          place_.objects().contains(sum) ? "damaged" : "missing"));
}

void BundleStore::unpack(const std::string& manifest, const fs::path& target) const {
  if (fs::exists(target)) return;
  const fs::path draft = target.string() + ".draft";
  fs::remove_all(draft);
  for (const BundleFile& file : files_of(manifest)) {
    check_path(file.path);
    const fs::path path = draft / file.path;
    const std::unique_ptr<detail::Upload> copy = detail::Location(path).create();
    fs::permissions(path, fs::perms(file.executable ? 0700 : 0600));
    if (!read(file.sha256, [&](std::string_view bytes) { copy->append(bytes); }))
      throw_lost(file.sha256);
    copy->finish();
  }
  fs::rename(draft, target);
}

void BundleStore::sweep(const std::set<std::string>& manifests) const {
  std::set<std::string> used = manifests;
  for (const std::string& manifest : manifests) {
    for (const BundleFile& file : files_of(manifest)) used.insert(file.sha256);
  }
  const detail::ObjectSizes objects = place_.objects();
  for (const auto& [name, size] : objects) {
    const std::string sum = name.substr(0, name.find('.'));
    const auto claim = objects.lower_bound(claim_of(sum, wall_time() - kUnusedLife));
    const bool is_claimed = claim != objects.end() && claim->first.starts_with(sum);
    if (!is_claimed && (name != sum || !used.contains(sum))) place_.remove(name);
  }
}

}  // namespace tine::node
