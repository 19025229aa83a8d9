#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "tine/detail/messages.hpp"
#include "tine/detail/outbox.hpp"
#include "tine/detail/thread_meters.hpp"
#include "tine/sink.hpp"

namespace tine::detail {

/// Each slot numbers its rows from a multiple of this, so that a number names one row of a txid.
inline constexpr std::int64_t kRowsPerSlot = 10'000'000'000;

/// One decided batch's rows for one sink.
class PendingOutput final : public OutputBatch {
 public:
  PendingOutput(const Delta& delta, std::size_t sink, WorkerId slot);

  TxId txid() const override { return txid_; }
  void for_each(const std::function<void(const RawRecord&)>& visit) const override;

  std::size_t bytes() const { return bytes_; }
  SinkMeter::Clock::time_point made_at() const { return made_at_; }
  /// Leaves a row out. The others keep their numbers.
  void divert(std::int64_t row) { diverted_.push_back(row); }

 private:
  TxId txid_;
  std::int64_t first_row_;
  std::shared_ptr<const std::string> outbox_;
  std::vector<std::string_view> sections_;
  std::size_t bytes_ = 0;
  SinkMeter::Clock::time_point made_at_ = SinkMeter::Clock::now();
  std::vector<std::int64_t> diverted_;
};

struct PublisherOptions {
  SinkOptions sink;
  /// The last txid that the job noted as delivered.
  TxId delivered = 0;
  /// Refuse to begin at txid 0 where an earlier job of this name has written.
  bool guards_first_run = false;
  // These are called on the publisher's thread.
  /// It throws Retry unless this process may open the sink.
  std::function<void()> before_open;
  std::function<void(TxId)> on_delivered;
  std::function<void()> on_progress;
  std::function<void(Failure)> on_failure;
};

/// Delivers a sink's output in txid order, on a thread of its own, for as long as it takes.
class Publisher {
 public:
  Publisher(const SinkFactory& factory, PublisherOptions options, SinkMeter& meter);

  const std::string& name() const { return options_.sink.name; }
  SinkLimits limits() const { return limits_; }

  /// Call for every decided batch, in order. Those already delivered are passed over.
  void offer(PendingOutput output);
  /// Begins to deliver, once everything through `decided` has been offered. With `accept_loss`, it
  /// goes on even if it first finds the sink's cursor behind what was delivered.
  void start(TxId decided, bool accept_loss);

  /// Before `start`: the output of that txid, if it is still to be delivered.
  PendingOutput* find(TxId txid);

  /// What is still to be delivered, in order.
  std::deque<PendingOutput> pending() const;
  std::size_t pending_bytes() const;
  /// The first txid still to be delivered, if any.
  std::optional<TxId> oldest_pending() const;
  /// It has checked the sink's cursor.
  bool connected() const;
  /// And it has nothing left to deliver.
  bool drained() const;
  /// The sink has gathered the later batches into a write that is still under way.
  bool is_ending_write() const { return is_ending_write_; }

 private:
  void deliver(const std::stop_token& stop);
  void connect();
  void drop_through(TxId txid);
  void meter_pending();

  PublisherOptions options_;
  SinkMeter& meter_;
  std::shared_ptr<Sink> sink_;
  SinkLimits limits_;

  mutable std::mutex mutex_;
  std::condition_variable_any offered_;
  std::deque<PendingOutput> pending_;
  std::size_t pending_bytes_ = 0;
  TxId decided_ = 0;
  TxId delivered_;
  bool accept_loss_ = false;
  bool connected_ = false;
  std::atomic<bool> is_ending_write_ = false;
  std::stop_token stop_;
  std::jthread thread_;
};

}  // namespace tine::detail
