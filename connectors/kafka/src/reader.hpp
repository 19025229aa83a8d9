#pragma once

#include "prefetcher.hpp"
#include "tine/source.hpp"

namespace tine::detail::kafka {

/// Shows a partition's messages as records.
class Reader final : public PartitionReader {
 public:
  /// `end` is the last stable offset when the source was made.
  Reader(Prefetcher& prefetcher, Feed feed, std::int64_t end);
  ~Reader() override;

  std::span<const RawRecord> read(std::size_t limit) override;
  Position position() override;
  std::int64_t lag() override;
  bool caught_up() override;

 private:
  Prefetcher& prefetcher_;
  Prefetcher::Member& member_;
  std::int64_t end_;
  bool caught_up_ = false;
};

}  // namespace tine::detail::kafka
