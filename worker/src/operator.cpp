#include "tine/detail/operator.hpp"

#include <fmt/core.h>

#include "thread_meters.hpp"

namespace tine::detail {

void Context::enter(std::size_t node) {
  running.store(node, std::memory_order_relaxed);
  if (meter != nullptr) meter->time.enter(node);
}

void Operator::connect(std::size_t output, Operator& target, std::size_t port) {
  if (outputs_.size() <= output) outputs_.resize(output + 1);
  outputs_[output].push_back({&target, port});
}

void Operator::emit(std::size_t output, const void* items, std::size_t count) {
  check_wanted();
  emitted_ += count;
  if (emitted_ > context_.row_limit) {
    throw Error(fmt::format("it gave more rows than the limit of {}", context_.row_limit));
  }
  ThreadMeter* const meter = context_.meter;
  if (meter != nullptr) meter->out[node_].add(count);
  if (output >= outputs_.size()) return;
  for (const auto& [reader, port] : outputs_[output]) {
    if (meter != nullptr) meter->in[reader->node_].add(count);
    context_.enter(reader->node_);
    try {
      reader->push(port, items, count);
    } catch (...) {
      context_.threw(reader->node_, kNoOrigin);
    }
  }
  context_.enter(node_);
}

}  // namespace tine::detail
