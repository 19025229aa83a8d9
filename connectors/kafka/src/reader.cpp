#include "reader.hpp"

#include <algorithm>
#include <utility>

namespace tine::detail::kafka {
namespace {

/// Fetches, which tell where a partition ends, stop when it is not read.
constexpr std::chrono::seconds kStaleAfter(2);

}  // namespace

Reader::Reader(Prefetcher& prefetcher, Monitor& monitor, Feed feed, std::int64_t end)
    : prefetcher_(prefetcher),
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
  return std::max(fetched, monitor_.recent_end(member_.feed.partition()) - member_.feed.offset());
}

bool Reader::caught_up() {
  caught_up_ = caught_up_ || (member_.feed.verified() && member_.feed.offset() >= end_);
  return caught_up_;
}

}  // namespace tine::detail::kafka
