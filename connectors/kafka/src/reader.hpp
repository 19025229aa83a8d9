#pragma once

#include "monitor.hpp"
#include "prefetcher.hpp"
#include "tine/source.hpp"

namespace tine::detail::kafka {

/// Shows a partition's messages as records.
class Reader final : public PartitionReader {
 public:
  /// `end` is the last stable offset when the source was made.
  Reader(Prefetcher& prefetcher, Monitor& monitor, Feed feed, std::int64_t end);
  ~Reader() override;

  std::span<const RawRecord> read(std::size_t limit) override;
  Position position() override;
  std::int64_t lag() override;
  bool caught_up() override;

 private:
  Prefetcher& prefetcher_;
  Monitor& monitor_;
  Prefetcher::Member& member_;
  std::int64_t end_;
  bool caught_up_ = false;
  Clock::time_point last_read_ = Clock::now();
};

}  // namespace tine::detail::kafka
