#include "tine/detail/whole_rows.hpp"

#include <algorithm>
#include <deque>

#include "tallies.hpp"
#include "tine/detail/schema_walk.hpp"
#include "window_kernel.hpp"

namespace tine::detail {

WholeRows::WholeRows(const View& view, std::span<const StateSpec> states, StateId state)
    : view_(view), state_(state), spec_(view.catalog().states.at(state)) {
  const auto part = std::ranges::find_if(states, [&](const StateSpec& other) {
    return !other.retired && other.name == spec_.name + std::string(kSpilledPart);
  });
  if (part != states.end()) spilled_ = static_cast<StateId>(part - states.begin());
}

std::string_view WholeRows::value_of(const StoredRow& row) {
  has_parts_ = false;
  if (!spilled_) return row.value;
  const Shard shard = view_.catalog().shard_of(state_, row.key);
  const auto [has_any, is_new] = shards_.try_emplace(shard);
  if (is_new) has_any->second = view_.scan(*spilled_, shard, {}, {})->next() != nullptr;
  if (!has_any->second) return row.value;

  const std::string prefix = key_as_prefix(spec_.key, row.key);
  const std::string mark_key = prefix + kMarkTag;
  const KeyRef wanted{mark_key, shard};
  std::optional<std::string> mark;
  view_.get(*spilled_, {&wanted, 1},
            [&](std::size_t /*index*/, const StoredRow& found) { mark = found.value; });
  if (!mark) return row.value;
  if (spec_.window.kind == WindowShape::Kind::none) {
    add_tallies(row.value, prefix, shard, *mark);
  } else {
    add_panes(row.value, prefix, shard, decoded<Time>(*mark));
  }
  return whole_;
}

void WholeRows::for_each(
    Shard shard, const std::string& prefix,
    const std::function<void(std::string_view, std::string_view)>& visit) const {
  const auto cursor = view_.scan(*spilled_, shard, prefix, prefix_end(prefix));
  while (const StoredRow* const row = cursor->next()) {
    visit(row->key.substr(prefix.size()), row->value);
  }
}

void WholeRows::add_panes(std::string_view value, const std::string& prefix, Shard shard,
                          Time mark) {
  const PaneLayout layout(spec_.window, spec_.value, spec_.hidden);
  Panes panes;
  const std::string_view rest = layout.read(value, panes);
  std::deque<std::string> kept;
  for_each(shard, prefix, [&](std::string_view key, std::string_view aggregate) {
    if (key.starts_with(kMarkTag)) return;
    Pane& pane = panes.emplace_back(spilled_pane(layout, key, kept.emplace_back(aggregate)));
    pane.end = std::max(pane.end, mark);
  });
  std::ranges::sort(panes, {}, &Pane::bounds);
  has_parts_ = std::ranges::adjacent_find(panes, [](const Pane& one, const Pane& next) {
                 return next.start < one.end;
               }) != panes.end();
  whole_.clear();
  PaneLayout::write({panes.data(), panes.size()}, whole_);
  whole_.append(rest);
}

void WholeRows::add_tallies(std::string_view value, const std::string& prefix, Shard shard,
                            std::string_view mark) {
  const auto [generation, sizes] = decoded<TallyMark>(mark);
  whole_ = value;
  for (const auto& [path, size] : sizes) {
    ByteReader in(whole_);
    take_value(spec_.value, in);
    const Schema* place = &spec_.hidden;
    for (const unsigned char index : path) {
      if (index >= place->children.size()) throw_damaged("a tally is in no part of its state");
      for (const Schema& before : std::span(place->children).first(index)) take_value(before, in);
      place = &place->children[index];
    }
    const std::string_view stub = take_value(*place, in);
    std::string tally = encoded(static_cast<std::uint64_t>(size));
    for_each(shard, tally_entries_prefix(prefix, generation) + encoded_key(path, false),
             [&](std::string_view distinct, std::string_view count) {
               put_sized(tally, distinct);
               tally.append(count);
             });
    whole_.replace(static_cast<std::size_t>(stub.data() - whole_.data()), stub.size(), tally);
  }
}

}  // namespace tine::detail
