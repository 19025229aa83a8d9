#pragma once

#include "tine/detail/panes.hpp"

namespace tine::detail {

/// Says which windows there are. A window is half-open and known by its end, and one that ends
/// later also starts later. Any thread may ask.
class WindowAssigner {
 public:
  using Bounds = std::pair<Time, Time>;

  virtual ~WindowAssigner() = default;

  virtual Time first_end_after(Time time) const = 0;
  virtual Time start_of(Time end) const = 0;
  /// For each time, its pane: from the start of its last window to the end of its first.
  virtual void assign(std::span<const Time> times, Bounds* panes) const = 0;
  /// A bound on how many windows a time is in.
  virtual std::int64_t most_overlapping() const = 0;
};

/// Windows of one size, whose ends are multiples of `slide` from the epoch.
class EvenWindows final : public WindowAssigner {
 public:
  EvenWindows(Duration size, Duration slide) : size_(size), slide_(slide) {}

  Time first_end_after(Time time) const override { return floor_to(time, slide_) + slide_; }
  Time start_of(Time end) const override { return end - size_; }
  void assign(std::span<const Time> times, Bounds* panes) const override {
    for (const Time time : times) {
      *panes++ = {floor_to(time + size_, slide_) - size_, first_end_after(time)};
    }
  }
  std::int64_t most_overlapping() const override { return (size_ + slide_ - Duration(1)) / slide_; }

 private:
  Duration size_;
  Duration slide_;
};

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

}  // namespace tine::detail
