#include "input_listing.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <boost/container_hash/hash.hpp>
#include <cerrno>
#include <tuple>

#include "open_file.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

std::optional<struct statx> examine(const std::filesystem::path& path) {
  struct statx status {};
  if (::statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS | STATX_BTIME, &status) == 0) {
    return status;
  }
  if (errno == ENOENT) return std::nullopt;
  throw_file_error("examine", path);
}

InputFile describe(const std::filesystem::path& path, const struct statx& status) {
  // Inode numbers are reused at once, so the time of birth is part of the identity.
  const std::uint64_t born = static_cast<std::uint64_t>(status.stx_btime.tv_sec) * 1'000'000'000 +
                             status.stx_btime.tv_nsec;
  const std::uint64_t identity = (std::uint64_t{status.stx_ino} << 32) ^ status.stx_ino ^ born;
  return {.path = path,
          .size = status.stx_size,
          .identity = identity,
          .stamp = boost::hash_value(std::tuple(identity, status.stx_size, status.stx_ctime.tv_sec,
                                                status.stx_ctime.tv_nsec))};
}

}  // namespace

InputListing list_input(const std::filesystem::path& path) {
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
  InputListing listing{.is_directory = true};
  std::error_code failure;
  for (const auto& entry : std::filesystem::directory_iterator(path, failure)) {
    std::string name = entry.path().filename();
    if (name.starts_with('.')) continue;
    const auto found = examine(entry.path());
    if (found && S_ISREG(found->stx_mode)) {
      listing.files.emplace(std::move(name), describe(entry.path(), *found));
    } else if (found || entry.is_symlink()) {
      listing.others.push_back(entry.path());
    }
  }
  if (failure) {
    errno = failure.value();
    throw_file_error("list", path);
  }
  return listing;
}

}  // namespace tine::detail
