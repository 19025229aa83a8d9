#pragma once

#include <algorithm>

#include "tine/detail/panes.hpp"
#include "tine/detail/uint128.hpp"
#include "tine/options.hpp"

namespace tine::detail {

/// Says which windows there are. A window is half-open and known by its end, and one that ends
/// later also starts later. Any thread may ask.
class WindowAssigner {
 public:
  using Bounds = std::pair<Time, Time>;

  virtual ~WindowAssigner() = default;

  virtual Time first_end_after(Time time) const = 0;
  /// The same for a time that is itself the end of a window.
  virtual Time next_end(Time end) const { return first_end_after(end); }
  virtual Time start_of(Time end) const = 0;
  /// For each time, its pane: from the start of its last window to the end of its first.
  virtual void assign(std::span<const Time> times, Bounds* panes) const = 0;
  /// A bound on how many windows a time is in.
  virtual std::int64_t most_overlapping() const = 0;
};

/// Windows of one size, whose ends are multiples of `slide` from the epoch, plus `offset`.
class EvenWindows final : public WindowAssigner {
 public:
  EvenWindows(Duration size, Duration slide, Duration offset = {})
      : size_(size), slide_(slide), offset_(offset) {}

  Time first_end_after(Time time) const override { return last_end_by(time) + slide_; }
  Time next_end(Time end) const override { return end + slide_; }
  Time start_of(Time end) const override { return end - size_; }
  void assign(std::span<const Time> times, Bounds* panes) const override {
    const Duration over = size_ % slide_;
    if (times.empty()) return;
    // Near the first time, a multiplication does for the division.
    constexpr std::uint64_t kNear = std::uint64_t{1} << 32;
    const auto slide = static_cast<std::uint64_t>(slide_.count());
    const std::uint64_t inverse = ~std::uint64_t{0} / slide + 1;
    const std::uint64_t reach = slide > 1 && slide < kNear ? kNear : 0;
    const Time base = last_end_by(times.front() - Duration(kNear / 2));
    for (const Time time : times) {
      const auto ahead = static_cast<std::uint64_t>((time - base).count());
      const auto slides = static_cast<std::int64_t>(Uint128{ahead} * inverse >> 64);
      const Time end = ahead < reach ? base + (slides + 1) * slide_ : first_end_after(time);
      *panes++ = {end - over - (time < end - over ? slide_ : Duration(0)), end};
    }
  }
  std::int64_t most_overlapping() const override { return (size_ + slide_ - Duration(1)) / slide_; }

 private:
  Time last_end_by(Time time) const { return floor_to(time - offset_, slide_) + offset_; }

  Duration size_;
  Duration slide_;
  Duration offset_;
};

std::shared_ptr<const WindowAssigner> calendar_assigner(const CalendarWindows& windows);

/// Goes through the windows of some panes in order of time. The panes that it is done with are
/// dropped when it ends.
class PaneCursor {
 public:
  PaneCursor(Panes& panes, const WindowAssigner& windows) : panes_(panes), windows_(windows) {}
  PaneCursor(const PaneCursor&) = delete;
  PaneCursor& operator=(const PaneCursor&) = delete;
  ~PaneCursor();

  /// The end of the next window, or Time::max().
  Time first_end() const;
  /// Those that may count towards the window. A pane does if its end is not after the window's.
  std::span<Pane> near(Time start, Time end) const;
  /// The window has fired.
  void pass(Time end);

 private:
  std::span<Pane> open() const { return {panes_.data() + passed_, panes_.size() - passed_}; }

  Panes& panes_;
  const WindowAssigner& windows_;
  std::size_t passed_ = 0;
  /// No window that ends before this is left.
  Time next_ = Time::min();
};

inline PaneCursor::~PaneCursor() {
  for (Pane& pane : open()) {
    if (pane.start >= next_) break;
    pane.end = std::max(pane.end, next_);
  }
  panes_.erase(panes_.begin(), panes_.begin() + static_cast<std::ptrdiff_t>(passed_));
}

inline Time PaneCursor::first_end() const {
  Time first = Time::max();
  for (const Pane& pane : open()) {
    if (pane.start >= first || first <= next_) break;
    first = std::min(first, std::max(pane.end, next_));
  }
  return first;
}

inline std::span<Pane> PaneCursor::near(Time start, Time end) const {
  const std::span<Pane> all = open();
  // While windows fire in turn, no open pane starts before the next.
  const auto first = all.empty() || all.front().start >= start
                         ? all.begin()
                         : std::ranges::lower_bound(all, start, {}, &Pane::start);
  return {first,
          std::find_if(first, all.end(), [&](const Pane& pane) { return pane.start >= end; })};
}

inline void PaneCursor::pass(Time end) {
  next_ = windows_.next_end(end);
  const Time kept_from = windows_.start_of(next_);
  while (passed_ < panes_.size() && panes_[passed_].start < kept_from) ++passed_;
}

}  // namespace tine::detail
