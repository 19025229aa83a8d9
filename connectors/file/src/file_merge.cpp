#include "file_merge.hpp"

#include <algorithm>
#include <map>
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
  // Going back into a compressed file would decompress it from its start.
  std::map<std::pair<std::uint64_t, std::string>, Held> kept;
  const Open* const was_loading = loading_.get();
  if (loading_) ready_.push_back(std::move(loading_));
  for (Held& open : std::exchange(ready_, {})) {
    if (options_.time_probe && inputs.size() > 1 && !open->is_placed) continue;
    const std::pair version(open->pass.file().stamp, *open->path);
    kept.emplace(version, std::move(open));
  }
  unopened_.clear();
  loaded_ = unpacking_ = 0;
  for (std::size_t rank = 0; rank < inputs.size(); ++rank) {
    const auto found = kept.find({inputs[rank].file.stamp, inputs[rank].file.path});
    if (found == kept.end()) {
      unopened_.emplace_back(std::move(inputs[rank]), rank);
      continue;
    }
    Open& open = *found->second;
    open.rank = rank;
    open.pass.rebind(*inputs[rank].progress);
    loaded_ += open.loaded;
    unpacking_ += open.unpacking;
    (&open == was_loading ? loading_ : ready_.emplace_back()) = std::move(found->second);
  }
  std::ranges::make_heap(ready_, kComesLater);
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
    if (pass.state() == PassState::needs_load) return put_away(std::move(open));
    const Open* const rival = ready_.empty() ? nullptr : ready_.front().get();
    do {
      places.note(offset, open->path, pass.unit(), pass.line().number);
      records.push_back(pass.record_of(pass.line(), offset++));
      // No rival's place is earlier, and for a stray it is that of its file's next line.
      records.back().unread_from = open->place;
      pass.take();
      if (pass.state() != PassState::has_line) break;
      open->place = pass.line().place;
    } while (records.size() < limit && (rival == nullptr || open->order() < rival->order()));
    put_away(std::move(open));
  }
}

bool FileMerge::load() {
  for (int loads = 0; loads < kMostLoadsInARead; ++loads) {
    const bool is_first_load = !loading_;
    if (is_first_load) {
      if (unopened_.empty() || (!ready_.empty() && !options_.time_probe)) return true;
      loading_ =
          std::make_unique<Open>(unopened_.front().first, options_, unopened_.front().second);
      unopened_.pop_front();
    }
    const std::size_t others = options_.time_probe ? ready_.size() + unopened_.size() : 0;
    if (others > 0 && !probe_) probe_ = options_.time_probe();
    limit_loaded();
    // Lines have half of the memory, and take more than their text. Decompression has the rest.
    const std::size_t window = options_.prefetch_bytes / 8 / (others + 1);
    Open& open = *loading_;
    open.is_placed = others > 0;
    open.pass.load(std::clamp(window, kLeastWindow, kMostWindow), others > 0 ? &probe_ : nullptr);
    if (open.pass.state() == PassState::needs_load) return false;
    const bool has_changed = open.pass.state() == PassState::file_changed;
    loaded_ += open.pass.memory() - std::exchange(open.loaded, open.pass.memory());
    if (open.pass.state() == PassState::has_line) {
      open.place = open.pass.line().place;
      if (others > 0) limit_unpacking(open, is_first_load);
    }
    put_away(std::move(loading_));
    if (has_changed) return false;
  }
  return false;
}

void FileMerge::limit_loaded() {
  // The top of the heap has its turn next.
  for (std::size_t looks = ready_.size(); looks > 1 && loaded_ > options_.prefetch_bytes / 2;
       --looks) {
    Open& open = *ready_[1 + next_to_unload_++ % (ready_.size() - 1)];
    if (open.loaded == 0) continue;
    loaded_ -= std::exchange(open.loaded, 0);
    open.pass.unload();
    FileText& text = *open.pass.text();
    if (!text.is_packed()) continue;
    const auto file = open.pass.progress().bytes > 0 ? open.pass.file().open() : std::nullopt;
    file ? text.spill(*file, open.pass.next_read(), spill_) : text.rest();
    unpacking_ -= std::exchange(open.unpacking, 0);
  }
}

void FileMerge::limit_unpacking(Open& open, bool is_first_load) {
  FileText& text = *open.pass.text();
  if (!text.is_packed()) return;
  unpacking_ -= open.unpacking;
  if (is_first_load && open.pass.progress().bytes < kMostWindow) {
    text.rest();  // Its turn may be far off, and so little is soon decompressed again.
  } else if (text.memory() > 0 && unpacking_ > 0 &&
             unpacking_ + text.memory() > options_.prefetch_bytes / 2) {
    if (const auto file = open.pass.file().open()) text.spill(*file, open.pass.next_read(), spill_);
  }
  open.unpacking = text.memory();
  unpacking_ += open.unpacking;
}

void FileMerge::put_away(Held open) {
  const PassState state = open->pass.state();
  if (state == PassState::needs_load) {
    loading_ = std::move(open);
  } else if (state == PassState::has_line) {
    ready_.push_back(std::move(open));
    std::ranges::push_heap(ready_, kComesLater);
  } else {
    loaded_ -= open->loaded;
    unpacking_ -= open->unpacking;
    ended_(ended_passes_.emplace_back(std::move(open))->pass);
  }
}

}  // namespace tine::detail
