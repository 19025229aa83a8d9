#include "tine/detail/panes.hpp"

#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

/// As encode_value does. Returns the end of what it wrote.
char* write_time(char* at, Time time) {
  return write_varint(at, zigzag(time.time_since_epoch().count()));
}

}  // namespace

PaneLayout::PaneLayout(const WindowShape& shape, const Schema& value, const Schema& hidden_of_row)
    : result(value.children.at(0).children.at(2)),
      hidden(
          (shape.kind == WindowShape::Kind::counted ? hidden_of_row.children.at(0) : hidden_of_row)
              .children.at(0)) {}

void PaneLayout::describe(StateSpec& spec) const {
  using enum Schema::Kind;
  Schema shown = result;
  shown.field = "value";
  spec.value = {
      .kind = list,
      .children = {{.kind = structure, .children = {{time, "start"}, {time, "end"}, shown}}}};
  spec.hidden = {.kind = list, .children = {hidden}};
  if (spec.window.kind != WindowShape::Kind::counted) return;
  // How many records the key has had, as milliseconds.
  spec.hidden = {.kind = tuple, .children = {spec.hidden, {time}}};
}

std::string_view PaneLayout::read(std::string_view row, Panes& panes) const {
  if (row.empty()) return row;
  ByteReader in(row);
  const std::uint64_t count = in.varint();
  // Each pane takes some bytes, which bounds what a damaged count can allocate.
  if (count > in.rest().size()) throw_damaged("it ends before its last pane");
  const std::size_t first = panes.size();
  panes.reserve(first + count);
  while (panes.size() < first + count) {
    Pane& pane = panes.emplace_back();
    pane.is_stored = true;
    decode_value(in, pane.start);
    decode_value(in, pane.end);
    pane.result = take_value(result, in);
  }
  in.varint();
  if (hidden.kind == Schema::Kind::nothing) return in.rest();
  for (std::size_t at = first; at < panes.size(); ++at) panes[at].hidden = take_value(hidden, in);
  return in.rest();
}

void PaneLayout::write(std::span<const Pane> panes, Buffer& out) {
  std::size_t most = 2 * kMaxVarintBytes * (panes.size() + 1);
  for (const Pane& pane : panes) most += pane.result.size() + pane.hidden.size();
  char* at = write_varint(out.room(most), panes.size());
  for (const Pane& pane : panes)
    at = write_bytes(write_time(write_time(at, pane.start), pane.end), pane.result);
  at = write_varint(at, panes.size());
  for (const Pane& pane : panes) at = write_bytes(at, pane.hidden);
  out.end_at(at);
}

void PaneLayout::write(std::span<const Pane> panes, std::string& out) {
  Buffer bytes;
  write(panes, bytes);
  out.append(bytes.view());
}

void PaneLayout::split(std::string_view aggregate, Pane& pane) const {
  ByteReader in(aggregate);
  pane.result = hidden.kind == Schema::Kind::nothing ? aggregate : take_value(result, in);
  pane.hidden = aggregate.substr(pane.result.size());
  pane.is_stored = true;
}

}  // namespace tine::detail
