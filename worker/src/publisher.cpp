#include "tine/detail/publisher.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tine/detail/error_with_remedy.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/outbox.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstBackOff = 20ms;
constexpr Duration kMaxBackOff = 2s;
/// What a waiting batch costs besides its rows, so that tiny ones add up too.
constexpr std::size_t kBatchOverhead = 256;
/// Batches leave the outbox only when their write ends, and the job stalls while that is full.
constexpr Duration kLongWrite = 2s;

/// A sink that is slow whatever it is given still gets a mebibyte at a time.
std::size_t next_write_limit(std::size_t limit, std::size_t written,
                             std::chrono::nanoseconds time) {
  constexpr std::size_t kLeast = std::size_t{1} << 20;
  return time > kLongWrite ? std::max(written / 2, kLeast) : std::max(limit, 2 * written);
}

}  // namespace

PendingOutput::PendingOutput(const Delta& delta, std::size_t sink, WorkerId slot)
    : txid_(delta.txid), first_row_(slot * kRowsPerSlot), outbox_(delta.outbox) {
  for_each_outbox_section(*outbox_, [&](std::size_t id, std::string_view rows) {
    if (id == sink) sections_.push_back(rows);
  });
  // It keeps the rows of the other sinks alive too.
  if (!sections_.empty()) bytes_ = outbox_->size() + kBatchOverhead;
}

void PendingOutput::for_each(const std::function<void(const RawRecord&)>& visit) const {
  const std::function<void(const RawRecord&)> unless_diverted = [&](const RawRecord& record) {
    if (std::ranges::count(diverted_, record.offset) == 0) visit(record);
  };
  std::int64_t next = first_row_;
  for (const std::string_view rows : sections_) {
    for_each_outbox_row(rows, next, diverted_.empty() ? visit : unless_diverted);
  }
}

Publisher::Publisher(const SinkFactory& factory, PublisherOptions options, SinkMeter& meter)
    : options_(std::move(options)), meter_(meter), delivered_(options_.delivered) {
  options_.sink.cancelled = [this] { return stop_.stop_requested(); };
  try {
    sink_ = factory(options_.sink);
    limits_ = {sink_->max_record_bytes(), sink_->takes_line_breaks(), sink_->needs_topics(),
               [known = std::weak_ptr(sink_)](const std::string& topic) {
                 if (const auto sink = known.lock()) sink->check_topic(topic);
               }};
  } catch (...) {
    blame_sink(name());
  }
}

void Publisher::offer(PendingOutput output) {
  {
    const std::lock_guard lock(mutex_);
    decided_ = output.txid();
    if (output.bytes() == 0 || output.txid() <= delivered_) return;
    pending_bytes_ += output.bytes();
    pending_.push_back(std::move(output));
    meter_pending();
  }
  offered_.notify_one();
}

void Publisher::meter_pending() {
  meter_.pending_bytes = pending_bytes_;
  meter_.waits_since =
      pending_.empty() ? SinkMeter::Clock::time_point::max() : pending_.front().made_at();
}

PendingOutput* Publisher::find(TxId txid) {
  const auto found = std::ranges::find(pending_, txid, &PendingOutput::txid);
  return found == pending_.end() ? nullptr : &*found;
}

void Publisher::start(TxId decided, bool accept_loss) {
  decided_ = decided;
  accept_loss_ = accept_loss;
  options_.guards_first_run &= decided == 0;
  thread_ = std::jthread([this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "tine-publisher");
    stop_ = stop;
    try {
      try {
        deliver(stop);
      } catch (const RowRefused& refused) {
        throw ErrorWithRemedy(
            fmt::format("sink \"{}\" refuses row {} of txid {}: {}", name(), refused.row(),
                        refused.txid(), refused.what()),
            "Mend the destination and run again. Or, to send this row to the dead letters if "
            "--on-error names a sink for them, and to drop it if not",
            fmt::format("--divert {}:{}@{}", name(), refused.txid(), refused.row()));
      }
    } catch (...) {
      Failure failure = current_fatal_failure();
      if (failure.flag.empty())
        failure.cause = fmt::format("sink \"{}\": {}", name(), failure.cause);
      options_.on_failure(std::move(failure));
    }
  });
}

std::deque<PendingOutput> Publisher::pending() const {
  const std::lock_guard lock(mutex_);
  return pending_;
}

std::size_t Publisher::pending_bytes() const {
  const std::lock_guard lock(mutex_);
  return pending_bytes_;
}

std::optional<TxId> Publisher::oldest_pending() const {
  const std::lock_guard lock(mutex_);
  return pending_.empty() ? std::nullopt : std::optional(pending_.front().txid());
}

bool Publisher::connected() const {
  const std::lock_guard lock(mutex_);
  return connected_;
}

bool Publisher::drained() const {
  const std::lock_guard lock(mutex_);
  return connected_ && pending_.empty();
}

void Publisher::deliver(const std::stop_token& stop) {
  Duration back_off{0};
  bool connected = false;
  std::size_t most_bytes = SIZE_MAX;
  while (!stop.stop_requested()) {
    try {
      meter_.time.enter(0);
      if (!connected) connect();
      connected = true;
      meter_.time.leave();
      {
        std::unique_lock lock(mutex_);
        if (pending_.empty()) meter_.failing = false;
        if (!offered_.wait(lock, stop, [&] { return !pending_.empty(); })) return;
      }
      std::vector<const OutputBatch*> batches;
      std::size_t bytes = 0;
      const auto gather = [&]() -> Sink::Batches {
        const std::lock_guard lock(mutex_);
        // A deque's elements stay put while others are added.
        while (batches.size() < pending_.size() && bytes < most_bytes) {
          const PendingOutput& next = pending_[batches.size()];
          batches.push_back(&next);
          bytes += next.bytes();
        }
        return batches;
      };
      meter_.time.enter(0);
      const auto begun = std::chrono::steady_clock::now();
      sink_->write_gathering(gather(), [&] {
        is_ending_write_ = true;
        return gather();
      });
      is_ending_write_ = false;
      most_bytes = next_write_limit(most_bytes, bytes, std::chrono::steady_clock::now() - begun);
      meter_.failing = false;
      drop_through(batches.back()->txid());
      if (std::exchange(back_off, 0ms) > 0ms) log_info(fmt::format("sink \"{}\" is back", name()));
    } catch (const Retry& retry) {
      if (stop.stop_requested()) return;
      connected = is_ending_write_ = false;
      meter_.failures.add(1);
      meter_.last_failure = retry.what();
      meter_.failing = true;
      if (back_off < kMaxBackOff) {
        log_warning(fmt::format("sink \"{}\" failed and is tried again: {}", name(), retry.what()));
      }
      back_off = std::clamp(2 * back_off, kFirstBackOff, kMaxBackOff);
      std::unique_lock lock(mutex_);
      offered_.wait_for(lock, stop, back_off, [] { return false; });
    }
  }
}

void Publisher::connect() {
  options_.before_open();
  if (options_.guards_first_run) {
    if (const auto place = sink_->find_earlier_job()) throw_earlier_job(name(), *place);
    options_.guards_first_run = false;
  }
  const std::optional<TxId> cursor = sink_->open();
  const std::optional<TxId> reached = std::max(cursor, sink_->begun());
  std::unique_lock lock(mutex_);
  if (reached > decided_) {
    throw Error(
        fmt::format("its cursor is at txid {}, ahead of the ledger at {}, so the data directory is "
                    "an old copy, or its --uuid is another job's. "
                    "Use the current one, or bind the sink to a new destination",
                    *reached, decided_));
  }
  if (cursor && *cursor < delivered_) {
    const std::string loss = fmt::format(
        "it was given output through txid {}, but its cursor is back at {}, so the "
        "destination has lost what lies between",
        delivered_, *cursor);
    if (!accept_loss_ || connected_) throw_loss("sink", name(), loss);
    lock.unlock();
    // Once the cursor is past this loss, no later start finds it again.
    const PendingOutput nothing({delivered_, nullptr, std::make_shared<std::string>()}, 0, 0);
    const OutputBatch* const batch = &nothing;
    sink_->write({&batch, 1});
    log_warning(fmt::format("accepted a loss in sink \"{}\": {}", name(), loss));
    lock.lock();
  }
  if (!cursor && delivered_ > 0 && !connected_) {
    log_info(fmt::format("sink \"{}\" has no cursor; its output resumes after txid {}", name(),
                         delivered_));
  }
  connected_ = true;
  lock.unlock();
  drop_through(cursor.value_or(0));
}

void Publisher::drop_through(TxId txid) {
  // The note comes first: once nothing is pending, the log may be trimmed or the job may end.
  if (txid > delivered_) options_.on_delivered(txid);
  {
    const std::lock_guard lock(mutex_);
    delivered_ = std::max(delivered_, txid);
    for (; !pending_.empty() && pending_.front().txid() <= txid; pending_.pop_front())
      pending_bytes_ -= pending_.front().bytes();
    meter_pending();
  }
  options_.on_progress();
}

}  // namespace tine::detail
