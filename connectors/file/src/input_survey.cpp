#include "input_survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "file_names.hpp"
#include "file_text.hpp"
#include "tine/source.hpp"

namespace tine::detail {
namespace {

/// A rotation takes several steps, and a look at the input may fall between two.
constexpr int kMostLooks = 4;

using NamedFile = std::pair<const std::string, InputFile>;

std::string last_part(const std::string& name) { return name.substr(name.rfind('/') + 1); }

/// The first KiB of its text, or nothing if it has gone.
std::string head_of(const InputFile& file) {
  const auto open = file.open();
  return open ? FileText(*open).read(*open, 0, kFingerprintBytes) : "";
}

std::uint64_t fingerprint_of(FileText& text, const OpenFile& file, std::uint64_t end) {
  const auto count = std::min<std::uint64_t>(end, kFingerprintBytes);
  const std::string head = text.read(file, 0, count);
  return fingerprint(head, text.read(file, end - count, count));
}

/// Whether the text of `copy` is the start of that of `original`. If one is the other's archive,
/// which may be half written, the first KiB must do.
bool is_start_of(const InputFile& copy, const InputFile& original, bool is_archive) {
  const auto own = copy.open();
  const auto other = original.open();
  if (!own || !other) return !own;
  FileText own_text(*own);
  FileText other_text(*other);
  const std::string own_head = own_text.read(*own, 0, kFingerprintBytes);
  if (!other_text.read(*other, 0, kFingerprintBytes).starts_with(own_head)) return false;
  if (is_archive) return true;
  const std::uint64_t size = own_text.size(*own);
  return fingerprint_of(own_text, *own, size) == fingerprint_of(other_text, *other, size);
}

/// Whether `name` may be what `before` was renamed to, as app.log.old.gz is for app.log.
bool is_named_after(const std::string& name, const std::string& before) {
  return name != before &&
         (live_name(name) == live_name(before) || name.starts_with(unpacked_name(before) + "."));
}

/// Gives each file's progress to the listed file that has its text now.
class Claims {
 public:
  Claims(const InputListing& listing, const std::set<std::uint64_t>& fitted, OnLoss on_loss)
      : listing_(listing), fitted_(fitted), on_loss_(on_loss) {
    for (const NamedFile& file : listing.files) by_identity_.emplace(file.second.identity, &file);
  }

  InputProgress run(InputProgress before) {
    std::erase_if(before, [](const auto& entry) { return entry.second.bytes == 0; });
    // A file that was renamed has the first claim, since a new one may now bear its old name.
    std::erase_if(before, [&](const auto& entry) {
      return claim(same_file(entry.first, entry.second), entry.second);
    });
    // A log's archive goes before its successor, which may begin with the same lines.
    std::erase_if(before, [&](const auto& entry) {
      return claim_archive(entry.first, entry.second, before);
    });
    std::erase_if(before,
                  [&](const auto& entry) { return claim(namesake(entry.first), entry.second); });
    std::erase_if(before, [&](const auto& entry) { return claim_copy(entry.first, entry.second); });
    const bool has_new_files = after_.size() < listing_.files.size();
    for (auto& [name, progress] : before) {
      check_nothing_is_lost(name, progress);
      // A deleted file is remembered in case it comes back, but not for ever.
      progress.gone = progress.exhausted = true;
      if (!progress.packed) progress.size = progress.bytes;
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
    const bool is_same = file.identity == progress.identity;
    const bool is_same_archive = is_same && progress.packed && file.size == progress.size &&
                                 (progress.exhausted || on_loss_ == OnLoss::stop);
    if (!is_same_archive && !(is_same && fitted_.contains(file.stamp))) {
      // One that has moved since the listing is judged by the next.
      const auto open = file.open();
      if (open ? !fits(*open, progress) : !is_same) return false;
    }
    progress.identity = file.identity;
    progress.size = file.size;
    progress.gone = false;
    after_.emplace(name, progress);
    return true;
  }

  /// Whether the file's text starts with what was read. If so, `progress` is made the file's.
  bool fits(const OpenFile& file, FileProgress& progress) const {
    FileText text(file);
    const std::string head =
        text.read(file, 0, std::min<std::uint64_t>(progress.bytes, kFingerprintBytes));
    if (progress.opening.bytes == 0) progress.opening = Opening::of(head);
    if (Opening::of(head.substr(0, progress.opening.bytes)) != progress.opening) return false;
    progress.packed = text.is_packed();
    progress.exhausted = false;
    if (progress.packed && progress.bytes > FileText::kLongestSkip && on_loss_ == OnLoss::stop) {
      return true;
    }
    if (fingerprint_of(text, file, progress.bytes) != progress.fingerprint) return false;
    const std::string next = text.read(file, progress.bytes, 1);
    progress.exhausted = progress.packed && next.empty() && !text.breaks_off();
    if (progress.unterminated && next.find_first_not_of("\r\n") != std::string::npos) {
      lose(fmt::format(
          "line {} of {} had no line break and was read as whole, but has grown since; put a "
          "line break where it ended, or accept the loss to read the rest as a line of its own",
          progress.lines + 1, file.path().string()));
      progress.unterminated = false;
    }
    return true;
  }

  /// Not an archive that has `waiting` progress of its own, as after a copy of the whole input.
  bool claim_archive(const std::string& name, const FileProgress& progress,
                     const InputProgress& waiting) {
    if (!listing_.is_directory || progress.gone || listing_.files.contains(name + ".1"))
      return false;
    return std::ranges::any_of(std::array{name + ".1.gz", name + ".1.zst"}, [&](const auto& own) {
      return !waiting.contains(own) && claim(namesake(own), progress);
    });
  }

  /// Finds the text of a file that was compressed, or copied and truncated, under a new identity.
  bool claim_copy(const std::string& name, const FileProgress& progress) {
    // A finished file that was only deleted has no claim on the next that happens to start alike.
    const bool is_missed =
        !progress.gone && (progress.has_unread() || listing_.files.contains(name) ||
                           by_identity_.contains(progress.identity));
    const std::string old_name = last_part(name);
    const NamedFile* shorter = nullptr;
    for (const NamedFile* file : unclaimed()) {
      if (after_.contains(file->first)) continue;
      const std::string own = last_part(file->first);
      const bool is_kin = is_named_after(own, old_name);
      const bool is_repacked = (unpacked_name(own) != own) != progress.packed;
      const bool is_moved =
          own == old_name && file->second.size == progress.size && file->first != name;
      if (!(is_missed || is_moved || (is_kin && is_repacked))) continue;
      const auto [head, is_new] = heads_.try_emplace(file);
      if (is_new) head->second = head_of(file->second);
      const std::string_view start =
          std::string_view(head->second).substr(0, progress.opening.bytes);
      if (progress.opening.bytes > 0 && Opening::of(start) != progress.opening) continue;
      if (claim(file, progress)) return true;
      if (is_kin && progress.opening.bytes > 0) shorter = file;
    }
    return shorter != nullptr && by_identity_.contains(progress.identity) &&
           claim_shorter(*shorter, progress);
  }

  /// Lines that came between a copy and the truncation are in neither file, but may have been read.
  bool claim_shorter(const NamedFile& copy, FileProgress progress) {
    const auto open = copy.second.open();
    if (!open) return false;
    FileText text(*open);
    const std::uint64_t size = text.size(*open);
    if (size >= progress.bytes) return false;
    progress.bytes = size;
    progress.fingerprint = fingerprint_of(text, *open, size);
    progress.unterminated = false;
    return claim(&copy, progress);
  }

  const std::vector<const NamedFile*>& unclaimed() {
    if (unclaimed_) return *unclaimed_;
    unclaimed_.emplace();
    for (const NamedFile& file : listing_.files) {
      if (!after_.contains(file.first)) unclaimed_->push_back(&file);
    }
    return *unclaimed_;
  }

  void check_nothing_is_lost(const std::string& name, const FileProgress& progress) const {
    const NamedFile* file = namesake(name);
    if (file != nullptr && !progress.gone) {
      lose(fmt::format(
          "{} no longer starts with the {} bytes that the job has read from {}: it was truncated, "
          "edited or replaced{}; restore it, or accept the loss to read it from its start, "
          "which counts the records that were read from it again",
          file->second.path.string(), progress.bytes, name,
          listing_.is_directory ? "" : ". To follow a log that is rotated, give its directory"));
    } else if (progress.has_unread()) {
      lose(fmt::format(
          "the input file {} is gone, with {} unread from line {} on; restore it, or accept the "
          "loss",
          name, progress.packed ? "text" : fmt::format("{} bytes", progress.size - progress.bytes),
          progress.lines + 1));
    }
  }

  void lose(const std::string& what) const {
    if (on_loss_ != OnLoss::accept) throw InputLost(what);
  }

  const InputListing& listing_;
  const std::set<std::uint64_t>& fitted_;
  OnLoss on_loss_;
  std::unordered_map<std::uint64_t, const NamedFile*> by_identity_;
  std::optional<std::vector<const NamedFile*>> unclaimed_;
  std::unordered_map<const NamedFile*, std::string> heads_;
  InputProgress after_;
};

}  // namespace

void InputSurvey::run(InputProgress& progress, OnLoss on_loss) {
  for (int look = 1;; ++look) {
    list(progress);
    // Before the claims, so that a file that is no copy since its original has just been truncated
    // gets the original's progress.
    find_copies(progress);
    try {
      progress = Claims(listing_, fitted_, on_loss).run(progress);
      break;
    } catch (const InputLost&) {
      if (look == kMostLooks) throw;
    }
  }
  fitted_.clear();
  for (const auto& [name, read] : progress) {
    if (read.gone) continue;
    fitted_.insert(listing_.files.at(name).stamp);
    copies_.erase(name);
  }
}

void InputSurvey::list(const InputProgress& progress) {
  const auto was_read = [&](const std::string& name) { return progress.contains(name); };
  const auto is_in_place = [&](const auto& entry) {
    const auto found = listing_.files.find(entry.first);
    return entry.second.gone ||
           (found != listing_.files.end() && found->second.identity == entry.second.identity);
  };
  const auto place_of = [](const NamedFile& file) {
    return std::tie(file.first, file.second.identity);
  };
  listing_ = list_input(path_, was_read);
  for (int look = 1; look < kMostLooks && !std::ranges::all_of(progress, is_in_place); ++look) {
    const InputListing before = std::exchange(listing_, list_input(path_, was_read));
    if (std::ranges::equal(before.files, listing_.files, {}, place_of, place_of)) return;
  }
}

void InputSurvey::find_copies(const InputProgress& progress) {
  std::set<std::uint64_t> begun;
  for (const auto& [name, read] : progress) {
    if (read.bytes > 0) begun.insert(read.identity);
  }
  copies_.clear();
  for (const auto& [name, file] : listing_.files) {
    if (begun.contains(file.identity)) continue;
    const std::string log = live_name(name);
    const std::filesystem::path above = std::filesystem::path(log).parent_path().parent_path();
    for (const std::string& other : {unpacked_name(name), log, (above / last_part(log)).string(),
                                     name + ".gz", name + ".zst"}) {
      const auto original = listing_.files.find(other);
      if (other == name || original == listing_.files.end()) continue;
      doubt(original->second);
      const bool is_unpacked = unpacked_name(other) == name;
      const bool is_packed = unpacked_name(name) == other;
      const bool is_begun = begun.contains(original->second.identity);
      // It has a rotated name, or is on its way into a subdirectory.
      const bool is_rotated = !is_unpacked && !is_packed &&
                              (log != unpacked_name(name) || is_begun) &&
                              file.born >= original->second.born;
      if (!(is_packed || is_rotated || (is_unpacked && is_begun)) ||
          !is_start_of(file, original->second, !is_rotated)) {
        continue;
      }
      copies_.emplace(name, other);
      break;
    }
  }
}

}  // namespace tine::detail
