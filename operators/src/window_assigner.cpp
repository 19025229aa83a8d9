#include "window_assigner.hpp"

#include <algorithm>

namespace tine::detail {

PaneCursor::~PaneCursor() {
  for (Pane& pane : open()) {
    if (pane.start >= next_) break;
    pane.end = std::max(pane.end, next_);
  }
  panes_.erase(panes_.begin(), panes_.begin() + static_cast<std::ptrdiff_t>(passed_));
}

Time PaneCursor::first_end() const {
  Time first = Time::max();
  for (const Pane& pane : open()) {
    if (pane.start >= first || first <= next_) break;
    first = std::min(first, std::max(pane.end, next_));
  }
  return first;
}

std::span<Pane> PaneCursor::near(Time start, Time end) const {
  const std::span<Pane> all = open();
  return {std::ranges::lower_bound(all, start, {}, &Pane::start),
          std::ranges::lower_bound(all, end, {}, &Pane::start)};
}

void PaneCursor::pass(Time end) {
  next_ = windows_.first_end_after(end);
  const Time kept_from = windows_.start_of(next_);
  while (passed_ < panes_.size() && panes_[passed_].start < kept_from) ++passed_;
}

}  // namespace tine::detail
