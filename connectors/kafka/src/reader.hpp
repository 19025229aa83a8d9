#pragma once

#include <string>
#include <vector>

#include "prefetcher.hpp"
#include "tine/source.hpp"

namespace tine::detail::kafka {

/// Shows a partition's messages as records.
class Reader final : public PartitionReader {
 public:
  /// `end` is the last stable offset when the source was made.
  Reader(Prefetcher& prefetcher, Feed feed, std::int64_t end, bool with_headers);
  ~Reader() override;

  std::span<const RawRecord> read(std::size_t limit) override;
  Position position() override;
  std::int64_t lag() override;
  bool caught_up() override;

 private:
  void attach_headers();
  void copy_out();

  Prefetcher& prefetcher_;
  Prefetcher::Member& member_;
  std::int64_t end_;
  bool with_headers_;
  bool caught_up_ = false;

  std::vector<Message> messages_;
  std::vector<RawRecord> records_;
  std::vector<RawHeader> headers_;
  std::string copies_;
};

}  // namespace tine::detail::kafka
