#include "tine/detail/context.hpp"

#include "tine/detail/thread_meters.hpp"

namespace tine::detail {
namespace {

/// Plan::refuse_in_function keeps the operators that would get here out of a function.
[[noreturn]] void needs_executor() { throw Error("this operator cannot run outside a batch"); }

}  // namespace

void Context::reject(std::size_t, std::uint32_t, const RawRecord&) { needs_executor(); }
void Context::reject_late(std::size_t, const Meta&, Time) { needs_executor(); }
bool Context::is_diverted(const Meta&) { needs_executor(); }
void Context::divert_held(const Meta&, std::string_view, bool) { needs_executor(); }
bool Context::has_new_stamp(const Meta&) const { needs_executor(); }
RowCache& Context::rows(std::size_t) { needs_executor(); }
OutboxWriter& Context::outbox(std::size_t) { needs_executor(); }
std::span<Buffer> Context::outgoing(std::size_t) { needs_executor(); }
std::string_view Context::incoming(std::size_t, std::size_t) { needs_executor(); }
std::size_t Context::batch_bytes() const { needs_executor(); }
void Context::leave_unfinished(std::size_t, Time) { needs_executor(); }
void Context::leave_backlog(std::size_t, std::size_t) { needs_executor(); }
bool Context::is_unfinished(std::size_t) { needs_executor(); }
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

}  // namespace tine::detail
