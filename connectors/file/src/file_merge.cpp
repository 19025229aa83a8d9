#include "file_merge.hpp"

#include <algorithm>
#include <utility>

namespace tine::detail {
namespace {

using PassState = FilePass::State;

constexpr int kMostLoadsInARead = 64;
constexpr std::size_t kLeastWindow = 2048;
constexpr std::size_t kMostWindow = std::size_t{256} << 10;

constexpr auto kComesLater = [](const auto& left, const auto& right) {
  return left->order() > right->order();
};

}  // namespace

FileMerge::Open::Open(const Input& input, const SourceOptions& options, std::size_t order)
    : pass(input.file, *input.progress, options),
      rank(order),
      path(std::make_shared<const std::string>(input.file.path)) {}

FileMerge::FileMerge(const SourceOptions& options, std::function<void(const FilePass&)> ended)
    : options_(options), ended_(std::move(ended)) {}

void FileMerge::start(std::vector<Input> inputs) {
  unopened_.assign(std::make_move_iterator(inputs.begin()), std::make_move_iterator(inputs.end()));
  loading_.reset();
  ready_.clear();
  opened_ = unpacking_ = 0;
}

void FileMerge::settle() {
  if (loading_) loading_->pass.settle();
  for (const Held& open : ready_) open->pass.settle();
}

void FileMerge::read(std::size_t limit, std::int64_t offset, std::vector<RawRecord>& records,
                     Places& places) {
  ended_passes_.clear();
  if (!load()) return;
  while (records.size() < limit && !loading_ && !ready_.empty()) {
    std::ranges::pop_heap(ready_, kComesLater);
    Held open = std::move(ready_.back());
    ready_.pop_back();
    FilePass& pass = open->pass;
    const Open* const rival = ready_.empty() ? nullptr : ready_.front().get();
    do {
      places.note(offset, open->path, pass.line().number);
      records.push_back(pass.record_of(pass.line(), offset++));
      if (rival != nullptr) records.back().unread_from = rival->pass.line().place;
      pass.take();
    } while (records.size() < limit && pass.state() == PassState::has_line &&
             (rival == nullptr || open->order() < rival->order()));
    file(std::move(open));
  }
}

bool FileMerge::load() {
  for (int loads = 0; loads < kMostLoadsInARead; ++loads) {
    const bool is_first_load = !loading_;
    if (is_first_load) {
      if (unopened_.empty() || (!ready_.empty() && !options_.time_probe)) return true;
      loading_ = std::make_unique<Open>(unopened_.front(), options_, opened_++);
      unopened_.pop_front();
    }
    const std::size_t others = options_.time_probe ? ready_.size() + unopened_.size() : 0;
    if (others > 0 && !probe_) probe_ = options_.time_probe();
    // A line takes about as much again besides its text, and decompression has the other half.
    const std::size_t window = options_.prefetch_bytes / 4 / (others + 1);
    loading_->pass.load(std::clamp(window, kLeastWindow, kMostWindow),
                        others > 0 ? &probe_ : nullptr);
    if (loading_->pass.state() == PassState::needs_load) return false;
    const bool has_changed = loading_->pass.state() == PassState::file_changed;
    if (others > 0) limit_unpacking(*loading_, is_first_load);
    file(std::move(loading_));
    if (has_changed) return false;
  }
  return false;
}

void FileMerge::limit_unpacking(Open& open, bool is_first_load) {
  FileText* const text = open.pass.text();
  if (open.pass.state() != PassState::has_line || !text->is_packed()) return;
  unpacking_ -= open.memory;
  if (is_first_load && open.pass.progress().bytes < kMostWindow) {
    text->rest();  // Its turn may be far off, and so little is soon decompressed again.
  } else if (unpacking_ > 0 && unpacking_ + text->memory() > options_.prefetch_bytes / 2) {
    if (const auto file = open.pass.file().open()) text->spill(*file);
  }
  open.memory = text->memory();
  unpacking_ += open.memory;
}

void FileMerge::file(Held open) {
  const PassState state = open->pass.state();
  if (state == PassState::needs_load) {
    loading_ = std::move(open);
  } else if (state == PassState::has_line) {
    ready_.push_back(std::move(open));
    std::ranges::push_heap(ready_, kComesLater);
  } else {
    unpacking_ -= open->memory;
    ended_(ended_passes_.emplace_back(std::move(open))->pass);
  }
}

}  // namespace tine::detail
