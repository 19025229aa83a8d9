#include "input_listing.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cerrno>
#include <ctime>
#include <deque>
#include <set>
#include <tuple>

#include "file_names.hpp"
#include "tine/detail/file.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::time_t kSecondsToSettle = 5;

/// An empty path stands for the descriptor itself.
std::optional<struct statx> examine(const std::filesystem::path& path, int descriptor = AT_FDCWD) {
  struct statx status {};
  if (::statx(descriptor, path.c_str(), AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) ==
      0) {
    return status;
  }
  if (errno == ENOENT || errno == ELOOP) return std::nullopt;
  throw_file_error("examine", path);
}

InputFile describe(const std::filesystem::path& path, const struct statx& status) {
  // Inode numbers are reused at once, so the time of birth is part of the identity.
  const std::uint64_t born = static_cast<std::uint64_t>(status.stx_btime.tv_sec) * 1'000'000'000 +
                             status.stx_btime.tv_nsec;
  const std::uint64_t identity = (std::uint64_t{status.stx_ino} << 32) ^ status.stx_ino ^ born;
  const bool is_settled = std::time(nullptr) - status.stx_mtime.tv_sec > kSecondsToSettle;
  return {.path = path,
          .size = status.stx_size,
          .identity = identity,
          .born = born,
          .is_settled = is_settled,
          .stamp = boost::hash_value(std::tuple(identity, status.stx_size, status.stx_ctime.tv_sec,
                                                status.stx_ctime.tv_nsec, is_settled))};
}

class DirectoryWalk {
 public:
  DirectoryWalk(const std::filesystem::path& root,
                const std::function<bool(const std::string&)>& was_read)
      : root_(root), was_read_(was_read) {}

  InputListing run() {
    visit("", false);
    // Links come last, so that a file keeps its own name.
    for (; !links_.empty(); links_.pop_front()) visit(links_.front(), true);
    return std::move(listing_);
  }

 private:
  void visit(const std::string& name, bool is_link) {
    const std::filesystem::path path = root_ / name;
    const auto found = examine(path);
    if (!found && !is_link) return;
    if (!found || (!S_ISREG(found->stx_mode) && !S_ISDIR(found->stx_mode))) {
      return listing_.others.push_back(path);
    }
    const bool is_new =
        seen_.emplace(found->stx_dev_major, found->stx_dev_minor, found->stx_ino).second;
    if (S_ISDIR(found->stx_mode)) {
      if (is_new) visit_entries(name);
    } else if (is_new || !is_link) {
      listing_.files.emplace(name, describe(path, *found));
    }
  }

  void visit_entries(const std::string& directory) {
    std::error_code failure;
    for (const auto& entry : std::filesystem::directory_iterator(root_ / directory, failure)) {
      const std::string own = entry.path().filename();
      const std::string name = directory.empty() ? own : directory + "/" + own;
      if (is_ignored_name(own) && !was_read_(name)) continue;
      std::error_code gone;
      entry.is_symlink(gone) ? links_.push_back(name) : visit(name, false);
    }
    errno = failure.value();
    if (failure && errno != ENOENT) throw_file_error("list", root_ / directory);
  }

  const std::filesystem::path& root_;
  const std::function<bool(const std::string&)>& was_read_;
  InputListing listing_{.is_directory = true};
  std::deque<std::string> links_;
  std::set<std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>> seen_;
};

}  // namespace

std::optional<OpenFile> InputFile::open() const {
  std::optional<OpenFile> file = OpenFile::for_reading(path);
  const auto status = file ? examine("", file->descriptor()) : std::nullopt;
  if (!status || describe(path, *status).identity != identity) return std::nullopt;
  return file;
}

bool is_input_of(const std::filesystem::path& directory, const std::filesystem::path& path) {
  const std::filesystem::path way = path.lexically_relative(directory);
  return way == "." || std::ranges::none_of(way, [](const std::filesystem::path& part) {
           return is_ignored_name(part.native());  // As is "..".
         });
}

InputListing list_input(const std::filesystem::path& path,
                        const std::function<bool(const std::string& name)>& was_read) {
  const auto status = examine(path);
  if (!status) {
    throw Error(fmt::format("the input {} does not exist; check the path", path.string()));
  }
  if (S_ISREG(status->stx_mode)) return {.files = {{path.filename(), describe(path, *status)}}};
  if (!S_ISDIR(status->stx_mode)) {
    throw Error(fmt::format(
        "the input {} is a pipe or a device, which cannot be read again after a failure; save it "
        "to a file first",
        path.string()));
  }
  return DirectoryWalk(path, was_read).run();
}

}  // namespace tine::detail
