#pragma once

#include "end_watch.hpp"
#include "monitor.hpp"
#include "prefetcher.hpp"
#include "tine/source.hpp"

namespace tine::detail::kafka {

/// Shows a partition's messages as records.
class Reader final : public PartitionReader {
 public:
  /// `end` is the last stable offset when the source was made.
  Reader(Prefetcher& prefetcher, EndWatch& ends, const Monitor& monitor, Feed feed,
         std::int64_t end);
  ~Reader() override;

  std::span<const RawRecord> read(std::size_t limit) override;
  Position position() override;
  std::int64_t lag() override;
  bool knows_lag() override { return monitor_.reaches(member_.feed.partition()); }
  bool caught_up() override;
  Quiet quiet() override;
  void mark() override;
  Mark mark_state() override;
  std::span<const RawRecord> read_to_mark(std::size_t limit) override;

 private:
  Prefetcher& prefetcher_;
  EndWatch& ends_;
  const Monitor& monitor_;
  Prefetcher::Member& member_;
  std::int64_t end_;
  bool caught_up_ = false;
  Clock::time_point marked_at_;
  /// Empty while it is sought.
  std::optional<std::int64_t> mark_;
  Clock::time_point last_read_ = Clock::now();
};

}  // namespace tine::detail::kafka
