#include "reader_rota.hpp"

#include <algorithm>
#include <numeric>

#include "tine/detail/exceptions.hpp"

namespace tine::detail {
namespace {

constexpr Duration kSweepInterval{250};

}  // namespace

void ReaderRota::add(std::size_t source, const Partition& partition) {
  readers_[source][partition] = count_++;
  next_sweep_ = {};
}

void ReaderRota::begin(std::chrono::steady_clock::time_point now, bool wants_all) {
  due_.clear();
  if (!wants_all && now < next_sweep_) return update();
  next_sweep_ = now + kSweepInterval;
  due_.resize(count_);
  std::iota(due_.begin(), due_.end(), 0);
}

void ReaderRota::update() {
  if (due_.size() == count_) return;
  for (const auto& [index, readers] : readers_) {
    Source& source = *job_.sources[index];
    const auto partitions =
        ask_source(job_.plan->sources[index].name, [&] { return source.with_news(thread_); });
    if (!partitions) {
      for (const auto& [partition, reader] : readers) due_.push_back(reader);
      continue;
    }
    for (const Partition& partition : *partitions) {
      const auto found = readers.find(partition);
      if (found != readers.end()) due_.push_back(found->second);
    }
  }
  std::ranges::sort(due_);
  due_.erase(std::unique(due_.begin(), due_.end()), due_.end());
}

}  // namespace tine::detail
