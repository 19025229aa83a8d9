#include "tine/detail/operator.hpp"

#include <fmt/core.h>

#include "tine/detail/thread_meters.hpp"

namespace tine::detail {
namespace {

/// Plan::refuse_in_function keeps the operators that would get here out of a function.
[[noreturn]] void needs_executor() { throw Error("this operator cannot run outside a batch"); }

}  // namespace

void Context::reject(std::size_t, std::uint32_t, const RawRecord&) { needs_executor(); }
void Context::reject_late(std::size_t, const Meta&, Time) { needs_executor(); }
bool Context::is_diverted(const Meta&) { needs_executor(); }
void Context::divert_held(const Meta&, std::string_view) { needs_executor(); }
RowCache& Context::rows(std::size_t) { needs_executor(); }
OutboxWriter& Context::outbox(std::size_t) { needs_executor(); }
std::span<Buffer> Context::outgoing(std::size_t) { needs_executor(); }
std::string_view Context::incoming(std::size_t, std::size_t) { needs_executor(); }
std::size_t Context::batch_bytes() const { needs_executor(); }
void Context::leave_unfinished(std::size_t, Time) { needs_executor(); }
Time Context::watermark(std::size_t) { needs_executor(); }
Time Context::watermark_before(std::size_t) { needs_executor(); }
Time Context::latest_time(std::size_t) { needs_executor(); }
void Context::closed(std::size_t, Time, Time) { needs_executor(); }
Time Context::whole_from(std::size_t) { needs_executor(); }
const PartitionProgress& Context::partition(std::uint32_t) { needs_executor(); }
PartitionClock Context::clock(std::uint32_t) { needs_executor(); }

void Context::enter(std::size_t node) {
  running.store(node, std::memory_order_relaxed);
  if (meter != nullptr) meter->time.enter(node);
}

void Operator::connect(std::size_t output, Operator& target, std::size_t port) {
  if (outputs_.size() <= output) outputs_.resize(output + 1);
  outputs_[output].push_back({&target, port});
}

bool Operator::count_late(const Meta& origin, std::size_t output, Time closed_at) {
  if (rejects_late(output)) {
    context_.reject_late(node_, origin, closed_at);
    return false;
  }
  ++context_.late_records;
  if (has_readers(output)) return true;
  ++context_.late_drops[{origin.partition, plan_.states[*node().state].spec.name}];
  return false;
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
