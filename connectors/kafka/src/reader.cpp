#include "reader.hpp"

#include <utility>

namespace tine::detail::kafka {

Reader::Reader(Prefetcher& prefetcher, Feed feed, std::int64_t end)
    : prefetcher_(prefetcher), member_(prefetcher.join(std::move(feed))), end_(end) {
  member_.high_watermark = end;
}

Reader::~Reader() { prefetcher_.leave(member_); }

std::span<const RawRecord> Reader::read(std::size_t limit) {
  return prefetcher_.read(member_, limit);
}

Position Reader::position() { return {member_.feed.offset(), to_token(member_.feed.identity())}; }

std::int64_t Reader::lag() { return prefetcher_.lag(member_); }

bool Reader::caught_up() {
  caught_up_ = caught_up_ || (member_.feed.verified() && member_.feed.offset() >= end_);
  return caught_up_;
}

}  // namespace tine::detail::kafka
