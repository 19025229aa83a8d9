#include "results.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {

Results::Results(Operator& owner, const Own<Transforming>& decode, std::size_t output)
    : owner_(owner), decode_(decode), output_(output) {
  if (decode_) decoded_.emplace(owner, decode_->output(), output);
}

std::string& Results::begin_row(std::string_view key) {
  begun_key_ = key;
  begun_value_.clear();
  return begun_value_;
}

void Results::end_row(const Meta& meta) {
  add_row(begun_key_, begun_value_.size(), meta,
          [&](char* at) { return write_bytes(at, begun_value_); });
  clear_scratch(begun_value_);
}

void Results::flush() {
  if (size_ == 0) return;
  const char* const bytes = bytes_.view().data();
  for (std::size_t at = 0, start = 0; at < size_; start = ends_[2 * at++ + 1]) {
    rows_[at].meta = &metas_[at];
    rows_[at].value.key = {bytes + start, bytes + ends_[2 * at]};
    rows_[at].value.value = {bytes + ends_[2 * at], bytes + ends_[2 * at + 1]};
  }
  const Chunk chunk(rows_.data(), size_);
  if (decode_) {
    owner_.walk(chunk, [&](Walk& walk) { decode_->transform(walk, *decoded_); });
    decoded_->flush();
  } else {
    owner_.emit(output_, chunk);
  }
  size_ = 0;
  bytes_.release();
}

bool replay_table(Operator& table, const StateSpec& spec, Results& changes) {
  const bool replays =
      table.context().replay(table.node_id(), [&](std::string_view key, std::string_view row) {
        ByteReader in(row);
        std::string& change = changes.begin_row(key);
        put_optional(change, std::nullopt);
        put_optional(change, take_value(spec.value, in));
        changes.end_row(kNoOrigin);
      });
  if (replays) changes.flush();
  return replays;
}

void put_optional(std::string& out, const std::optional<std::string_view>& value) {
  put_primitive(out, value.has_value());
  if (value) out.append(*value);
}

}  // namespace tine::detail
