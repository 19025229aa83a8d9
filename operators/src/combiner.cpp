#include "combiner.hpp"

#include <array>
#include <numeric>

namespace tine::detail {
namespace {

constexpr std::size_t kSampleValues = 4096;
/// Guesses that will do to size a batch: what a group takes beyond its key, and what each value
/// adds to a state that owns memory.
constexpr std::size_t kGroupBytes = 40;
constexpr std::size_t kKeptValueBytes = 48;

}  // namespace

void Combiner::add(Chunk chunk, std::span<const std::string_view> groups) {
  if (groups.empty()) return;
  const bool singly = owner_.context().singly;
  if (values_to_pass_ == 0 && !singly) {
    add_and_keep(chunk, groups);
    // A call's memory is capped, and only what is sent has a known size.
    if (groups_.size() > KeyIndex::kMaxKeys / 2 || (owner_.node().function && !is_flat_)) send();
    return;
  }
  values_to_pass_ -= std::min(values_to_pass_, chunk.size);
  slots_.resize(chunk.size);
  std::iota(slots_.begin(), slots_.end(), 0);
  aggregator_->resize(chunk.size);
  add_to_slots(chunk, groups);
  send_(groups.data(), partials(0, chunk.size), singly ? &chunk : nullptr);
  aggregator_->resize(0);
  partials_.clear();
}

void Combiner::add_and_keep(Chunk chunk, std::span<const std::string_view> groups) {
  if (groups.empty()) return;
  const auto bytes = [&] { return groups_.key_bytes() + groups_.size() * kGroupBytes; };
  const std::size_t held = bytes();
  slots_.resize(chunk.size);
  groups_.number(groups, slots_.data());
  aggregator_->resize(groups_.size());
  if (!owner_.node().function || is_flat_)
    owner_.context().held_bytes += bytes() - held + (is_flat_ ? 0 : chunk.size * kKeptValueBytes);
  add_to_slots(chunk, groups);
  combined_ += chunk.size;
}

void Combiner::add_to_slots(Chunk chunk, std::span<const std::string_view> groups) {
  owner_.walk(chunk, [&](Walk& walk) {
    try {
      aggregator_->add(walk, slots_.data(), owner_.context().txid);
    } catch (const Overflow&) {
      throw_overflow(key_, groups[walk.at].substr(tag_bytes_));
    }
  });
}

const Pieces& Combiner::partials(std::size_t first, std::size_t end) {
  const std::size_t count = end - first;
  if (steps_.size() < count) steps_.resize(count, {&kNoOrigin, {AggregateStep::Op::give_partial}});
  for (std::size_t at = 0; at < count; ++at)
    steps_[at].value.slot = static_cast<std::uint32_t>(first + at);
  partials_.clear();
  partials_.make_room(count);
  if (!owner_.walk({steps_.data(), count},
                   [&](Walk& walk) { aggregator_->run(walk, 0, partials_); })) {
    throw Abandoned();
  }
  return partials_;
}

void Combiner::send() {
  // When groups hardly repeat, combining only costs. It is tried again after a while.
  if (combined_ >= kSampleValues && 10 * groups_.size() > 8 * combined_) {
    values_to_pass_ = 32 * combined_;
  }
  combined_ = 0;
  for (std::size_t first = 0; first < groups_.size(); first += kChunkItems) {
    const Pieces& some = partials(first, std::min(first + kChunkItems, groups_.size()));
    std::array<std::string_view, kChunkItems> groups;
    for (std::size_t at = 0; at < some.size(); ++at) groups[at] = groups_.key(first + at);
    send_(groups.data(), some, nullptr);
  }
  groups_.clear();
  aggregator_->resize(0);
  partials_.clear();
}

}  // namespace tine::detail
