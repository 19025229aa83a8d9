#include "synced_counts.hpp"

#include <fcntl.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>

namespace tine::bench {
namespace {

/// Over twice the vocabulary.
constexpr std::size_t kSlots = std::size_t{1} << 18;
constexpr std::size_t kLogBytes = std::size_t{16} << 20;
constexpr std::size_t kMostWaiting = 64;

void check(bool has_worked) {
  if (!has_worked) throw std::system_error(errno, std::generic_category(), "the floor's log");
}

}  // namespace

SyncedCounts::SyncedCounts(const std::filesystem::path& log)
    : log_(::open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)),
      slots_(kSlots),
      changed_(kSlots) {
  check(log_ >= 0);
}

SyncedCounts::~SyncedCounts() { ::close(log_); }

void SyncedCounts::add(std::string_view sentence) {
  for (std::size_t at = 0, end = 0; at < sentence.size(); at = end + 1) {
    end = std::min(sentence.find(' ', at), sentence.size());
    __builtin_prefetch(
        &slots_[waiting_.emplace_back(XXH3_64bits(&sentence[at], end - at)) % kSlots]);
  }
  if (waiting_.size() >= kMostWaiting) count_waiting();
}

void SyncedCounts::count_waiting() {
  for (const std::uint64_t hash : waiting_) {
    std::size_t at = hash % kSlots;
    while (slots_[at].hash != hash && slots_[at].count != 0) at = (at + 1) % kSlots;
    changed_[changes_] = static_cast<std::uint32_t>(at);
    changes_ += slots_[at].commit != commit_ ? 1 : 0;
    slots_[at] = {hash, slots_[at].count + 1, commit_};
  }
  waiting_.clear();
}

void SyncedCounts::commit() {
  count_waiting();
  if (changes_ == 0) return;
  written_.clear();
  for (const std::uint32_t at : std::span(changed_).first(changes_)) written_.push_back(slots_[at]);
  changes_ = 0;
  ++commit_;
  const auto bytes = std::as_bytes(std::span(written_));
  check(::pwrite(log_, bytes.data(), bytes.size(), static_cast<off_t>(log_end_)) ==
        std::ssize(bytes));
  check(::fdatasync(log_) == 0);
  log_end_ = (log_end_ + bytes.size()) % kLogBytes;
}

}  // namespace tine::bench
