#include "tine/detail/operator.hpp"

#include <fmt/core.h>

namespace tine::detail {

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
  if (output >= outputs_.size()) return;
  for (const auto& [reader, port] : outputs_[output]) {
    context_.running.store(reader->node_, std::memory_order_relaxed);
    try {
      reader->push(port, items, count);
    } catch (...) {
      context_.threw(reader->node_, kNoOrigin);
    }
  }
  context_.running.store(node_, std::memory_order_relaxed);
}

}  // namespace tine::detail
