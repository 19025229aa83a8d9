#pragma once

#include <chrono>
#include <map>

#include "tine/detail/bound_job.hpp"

namespace tine::detail {

/// Which of one thread's readers a batch asks: those that may have news, and a few times a second
/// all. Readers are numbered as they are added.
class ReaderRota {
 public:
  /// `thread` is as for Source::open.
  ReaderRota(const BoundJob& job, std::size_t thread) : job_(job), thread_(thread) {}

  /// The next batch asks all.
  void add(std::size_t source, const Partition& partition);

  /// Chooses the readers for a batch that begins `now`.
  void begin(std::chrono::steady_clock::time_point now, bool wants_all);
  /// Adds those that have had news since.
  void update();
  /// In order.
  const std::vector<std::size_t>& due() const { return due_; }

 private:
  const BoundJob& job_;
  std::size_t thread_;
  /// By source.
  std::map<std::size_t, std::map<Partition, std::size_t>> readers_;
  std::size_t count_ = 0;
  std::chrono::steady_clock::time_point next_sweep_;
  std::vector<std::size_t> due_;
};

}  // namespace tine::detail
