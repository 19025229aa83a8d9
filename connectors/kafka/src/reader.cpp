#include "reader.hpp"

#include <algorithm>
#include <utility>

namespace tine::detail::kafka {
namespace {

/// Fetches, which tell where a partition ends, stop when it is not read.
constexpr std::chrono::seconds kStaleAfter(2);

}  // namespace

Reader::Reader(Prefetcher& prefetcher, EndWatch& ends, const Monitor& monitor, Feed feed,
               std::int64_t end)
    : prefetcher_(prefetcher),
      ends_(ends),
      monitor_(monitor),
      member_(prefetcher.join(std::move(feed))),
      end_(end) {
  member_.high_watermark = end;
}

Reader::~Reader() { prefetcher_.leave(member_); }

std::span<const RawRecord> Reader::read(std::size_t limit) {
  last_read_ = Clock::now();
  return prefetcher_.read(member_, limit);
}

Position Reader::position() { return {member_.feed.offset(), to_token(member_.feed.identity())}; }

std::int64_t Reader::lag() {
  const std::int64_t fetched = prefetcher_.lag(member_);
  if (Clock::now() - last_read_ < kStaleAfter) return fetched;
  const auto end = ends_.latest(member_.feed.partition());
  return std::max(fetched, end ? end->offset - member_.feed.offset() : 0);
}

bool Reader::caught_up() {
  caught_up_ = caught_up_ || (member_.feed.verified() && member_.feed.offset() >= end_);
  return caught_up_;
}

Reader::Quiet Reader::quiet() {
  const auto end = ends_.latest(member_.feed.partition());
  const auto now = Clock::now();
  // The high watermark counts the records of open transactions, which are yet to be read.
  if (!end || now - end->asked_at > EndWatch::kLongestGap ||
      std::max(end->offset, member_.high_watermark) > member_.feed.offset()) {
    return {Duration(0), Duration(0)};
  }
  return {floor<Duration>(now - end->steady_since), ceil<Duration>(now - end->asked_at)};
}

void Reader::mark() {
  mark_.reset();
  marked_at_ = ends_.ask_now(member_.feed.partition());
}

Reader::Mark Reader::mark_state() {
  if (!mark_) {
    const auto end = ends_.latest(member_.feed.partition());
    if (!end || end->asked_at < marked_at_) return Mark::sought;
    mark_ = end->offset;
  }
  return member_.feed.next_record() >= *mark_ ? Mark::reached : Mark::ahead;
}

std::span<const RawRecord> Reader::read_to_mark(std::size_t limit) {
  last_read_ = Clock::now();
  return prefetcher_.read(member_, limit, mark_.value());
}

}  // namespace tine::detail::kafka
