#include "tine/detail/operator.hpp"

#include <fmt/core.h>

#include "tine/detail/thread_meters.hpp"

namespace tine::detail {

void Operator::connect(std::size_t output, Operator& target, std::size_t port) {
  if (outputs_.size() <= output) outputs_.resize(output + 1);
  outputs_[output].push_back({&target, port});
}

std::span<const std::string_view> Operator::pick(Picking& picking, Chunk chunk, Pieces& out) {
  out.clear();
  out.make_room(chunk.size);
  if (!walk(chunk, [&](Walk& walk) { picking.pick(walk, out); })) return {};
  return out.views();
}

void Operator::emit(std::size_t output, Chunk chunk) {
  check_wanted();
  emitted_ += chunk.size;
  if (emitted_ > context_.row_limit) {
    throw Error(fmt::format("it gave more rows than the limit of {}", context_.row_limit));
  }
  ThreadMeter* const meter = context_.meter;
  if (meter != nullptr) (output == late_output_ ? meter->late : meter->out)[node_].add(chunk.size);
  if (output >= outputs_.size()) return;
  for (const auto& [reader, port] : outputs_[output]) {
    if (meter != nullptr) meter->in[reader->node_].add(chunk.size);
    context_.enter(reader->node_);
    try {
      reader->push(port, chunk);
    } catch (...) {
      context_.threw(reader->node_, kNoOrigin);
    }
  }
  context_.enter(node_);
}

}  // namespace tine::detail
