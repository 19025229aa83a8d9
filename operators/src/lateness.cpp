#include "lateness.hpp"

namespace tine::detail {

bool Lateness::set_aside(const Meta& meta, Time end) const {
  Context& context = owner_.context();
  if (rejects()) {
    context.reject_late(owner_.node_id(), meta, end + grace_);
    return false;
  }
  ++context.late_records;
  if (owner_.has_readers(output_)) return true;
  ++context.late_drops[{meta.partition, owner_.plan().states[*owner_.node().state].spec.name}];
  return false;
}

void Lateness::sift(Chunk chunk, const std::function<void(Chunk)>& on_time) const {
  sift(
      chunk,
      [&](std::size_t at) {
        const Meta& meta = *chunk.meta(at);
        return has_missed(meta) ? end_of(meta) : kOnTime;
      },
      [&](std::size_t from, std::size_t to) { on_time(chunk.part(from, to)); });
}

}  // namespace tine::detail
