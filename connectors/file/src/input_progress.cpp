#include "input_progress.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <sstream>
#include <unordered_map>

#include "tine/source.hpp"

namespace tine::detail {
namespace {

// A token is this line, then for each file seven numbers and a name that ends in a zero byte.
constexpr std::string_view kTokenVersion = "file 1\n";

using NamedFile = std::pair<const std::string, InputFile>;

/// Carries each file's progress from one listing to the next.
class Reconciler {
 public:
  Reconciler(const InputListing& listing, OnLoss on_loss) : listing_(listing), on_loss_(on_loss) {
    for (const NamedFile& file : listing.files) by_identity_.emplace(file.second.identity, &file);
  }

  InputProgress run(InputProgress before) {
    std::erase_if(before, [](const auto& entry) { return entry.second.bytes == 0; });
    // A file that was renamed has the first claim, since a new one may now bear its old name.
    std::erase_if(before, [&](const auto& entry) {
      return claim(same_file(entry.first, entry.second), entry.second);
    });
    std::erase_if(before,
                  [&](const auto& entry) { return claim(namesake(entry.first), entry.second); });
    const bool has_new_files = after_.size() < listing_.files.size();
    for (auto& [name, progress] : before) {
      check_nothing_is_lost(name, progress);
      // A deleted file is remembered in case it comes back, but not for ever.
      progress.gone = true;
      progress.size = progress.bytes;
      if (!has_new_files) after_.emplace(name, progress);
    }
    return std::move(after_);
  }

 private:
  const NamedFile* namesake(const std::string& name) const {
    const auto found = listing_.is_directory ? listing_.files.find(name) : listing_.files.begin();
    return found == listing_.files.end() || after_.contains(found->first) ? nullptr : &*found;
  }

  const NamedFile* same_file(const std::string& name, const FileProgress& progress) const {
    // Hard links share an identity, and only their names tell them apart.
    const NamedFile* file = namesake(name);
    if (file != nullptr && file->second.identity == progress.identity) return file;
    const auto found = by_identity_.find(progress.identity);
    return found == by_identity_.end() || after_.contains(found->second->first) ? nullptr
                                                                                : found->second;
  }

  bool claim(const NamedFile* candidate, FileProgress progress) {
    if (candidate == nullptr) return false;
    const auto& [name, file] = *candidate;
    if (progress.fitted_at != file.stamp) {
      const auto open = OpenFile::for_reading(file.path);
      // One that vanished since the listing is judged by the next listing.
      const Fit found = open ? fit(*open, progress) : Fit::holds;
      if (found == Fit::differs) return false;
      if (found == Fit::last_line_grew) {
        lose(fmt::format(
            "line {} of {} had no line break and was read as whole, but has grown since; put a "
            "line break where it ended, or accept the loss to read the rest as a line of its own",
            progress.lines + 1, file.path.string()));
        progress.unterminated = false;
      }
    }
    progress.fitted_at = file.stamp;
    progress.identity = file.identity;
    progress.size = file.size;
    progress.gone = false;
    after_.emplace(name, progress);
    return true;
  }

  void check_nothing_is_lost(const std::string& name, const FileProgress& progress) const {
    const NamedFile* file = namesake(name);
    if (file != nullptr && !progress.gone) {
      lose(fmt::format(
          "{} no longer starts with the {} bytes that the job has read from {}: it was truncated, "
          "edited or replaced; restore it, or accept the loss to read it from its start, "
          "which counts the records that were read from it again",
          file->second.path.string(), progress.bytes, name));
    } else if (progress.bytes < progress.size) {
      lose(fmt::format(
          "the input file {} is gone, with {} bytes unread from line {} on; restore it, or accept "
          "the loss",
          name, progress.size - progress.bytes, progress.lines + 1));
    }
  }

  void lose(const std::string& what) const {
    if (on_loss_ == OnLoss::stop) throw InputLost(what);
  }

  const InputListing& listing_;
  OnLoss on_loss_;
  std::unordered_map<std::uint64_t, const NamedFile*> by_identity_;
  InputProgress after_;
};

}  // namespace

std::string to_token(const InputProgress& progress) {
  std::string token(kTokenVersion);
  for (const auto& [name, file] : progress) {
    if (file.bytes == 0) continue;
    token +=
        fmt::format(FMT_COMPILE("{:x} {:x} {:x} {:x} {:x} {:d} {:d} {}"), file.bytes, file.lines,
                    file.fingerprint, file.size, file.identity, file.unterminated, file.gone, name);
    token += '\0';
  }
  return token;
}

InputProgress from_token(const std::string& token) {
  InputProgress progress;
  if (token.empty()) return progress;
  if (!token.starts_with(kTokenVersion)) {
    throw Error(
        "this source's saved position is not that of a file, or is from a newer version of Tine; "
        "run the job as before, or with a new data directory");
  }
  std::istringstream in(token.substr(kTokenVersion.size()));
  while (in.peek() != EOF) {
    FileProgress file;
    std::string name;
    in >> std::hex >> file.bytes >> file.lines >> file.fingerprint >> file.size >> file.identity >>
        file.unterminated >> file.gone;
    if (!std::getline(in.ignore(), name, '\0')) {
      throw Error("this source's saved position is damaged; restore the data directory");
    }
    progress.emplace(std::move(name), file);
  }
  return progress;
}

Fit fit(const OpenFile& file, const FileProgress& progress) {
  if (progress.bytes == 0) return Fit::holds;
  if (file.fingerprint_up_to(progress.bytes) != progress.fingerprint) return Fit::differs;
  if (progress.unterminated &&
      file.read(progress.bytes, 1).find_first_not_of("\r\n") != std::string::npos) {
    return Fit::last_line_grew;
  }
  return Fit::holds;
}

void reconcile(InputProgress& progress, const InputListing& listing, OnLoss on_loss) {
  progress = Reconciler(listing, on_loss).run(progress);
}

}  // namespace tine::detail
