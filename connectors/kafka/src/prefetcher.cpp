#include "prefetcher.hpp"

#include <algorithm>
#include <utility>

#include "loss.hpp"

namespace tine::detail::kafka {
namespace {

using namespace std::chrono_literals;

// A slot must have room for a producer's largest usual batch: 10,000 records or 1 MB, unpacked.
constexpr std::size_t kSlotBytes = std::size_t{8} << 20;
constexpr std::size_t kFewestSlots = 2;
constexpr std::size_t kMostSlots = 16;
// Small compressed records take about this many times their size in a fetch.
constexpr std::size_t kExpansion = 16;
constexpr std::size_t kLargestFetch = std::size_t{1} << 20;

// A longer wait would delay a partition that resumes, and a shorter one make more empty fetches.
constexpr int kBusyWaitMs = 5;
constexpr int kQuietWaitMs = 250;
constexpr auto kQuietAfter = 500ms;
constexpr auto kSteadyWithin = 50ms;
constexpr int kSteadyReadsToBeBusy = 50;
// A partition whose leader is away must not keep its slot from the others.
constexpr auto kLongestEmptyTurn = 1s;
// A partition that is not being fetched can be replaced without any error to show for it.
constexpr auto kDoubtAfter = 5s;
constexpr int kPassesBeforeEviction = 3;
constexpr auto kSuspectsRest = 250ms;
constexpr auto kInquiryPatience = 1s;

/// Each fetch costs the broker dearly, so few partitions get few and large slots.
std::size_t slots_for(std::size_t budget, std::size_t partitions) {
  // One share is left for the quiet partitions and for what readers have handed out.
  const std::size_t affordable = std::max<std::size_t>(budget / kSlotBytes, 1) - 1;
  return std::clamp(std::min(affordable, partitions), kFewestSlots, kMostSlots);
}

/// A slot holds a short queue, a fetch on top of it, and the smaller copies of the last of both.
FetchLimits limits_for(std::size_t slot_bytes, std::size_t partitions, int wait_ms) {
  return {.queue_bytes = slot_bytes / 4,
          .fetch_bytes = std::min(slot_bytes / 2 / kExpansion, kLargestFetch),
          .partitions = partitions,
          .wait_ms = wait_ms};
}

}  // namespace

Prefetcher::Prefetcher(const std::string& brokers, const Properties& properties, std::size_t budget,
                       std::size_t partitions, std::function<void()> wake)
    : wake_(std::move(wake)),
      slots_(slots_for(budget, partitions)),
      slot_bytes_(std::min(budget / (slots_ + 1), 4 * kSlotBytes)),
      busy_(brokers, properties, limits_for(slot_bytes_, slots_, kBusyWaitMs)),
      quiet_(brokers, properties, limits_for(slot_bytes_ / 2, 1, kQuietWaitMs)),
      quiet_queue_(waking_queue(quiet_)) {}

Queue Prefetcher::waking_queue(Consumer& consumer) {
  Queue queue(rd_kafka_queue_new(consumer.get()));
  rd_kafka_queue_cb_event_enable(
      queue.get(), [](rd_kafka_t*, void* self) { static_cast<Prefetcher*>(self)->wake_(); }, this);
  return queue;
}

void Prefetcher::connect(const std::vector<std::string>& topics, const Patience& patience) {
  for (auto* consumer : {&busy_, &quiet_}) {
    for (const auto& topic : topics) consumer->partition_count(topic, patience);
  }
}

Prefetcher::Member& Prefetcher::join(Feed feed) {
  auto& member = members_.emplace_back(std::move(feed));
  with_news_.insert(&member);
  member.last_vouched = Clock::now();
  member.state = State::queued;
  line_.push_back(&member);
  grant_slots();
  return member;
}

void Prefetcher::leave(Member& member) {
  stop(member, State::parked);
  if (!suspects_.empty() && suspects_.front() == &member) inquiry_ = {};
  std::erase(suspects_, &member);
  with_news_.erase(&member);
  members_.remove_if([&](const Member& other) { return &other == &member; });
  if (!line_.empty()) wake_();
}

std::span<const RawRecord> Prefetcher::read(Member& member, std::size_t limit, std::int64_t end) {
  const auto now = Clock::now();
  auto& feed = member.feed;
  if (now - member.last_vouched > kDoubtAfter && feed.verified()) doubt(member);
  if (!suspects_.empty()) inquire();
  if (member.state == State::queued) evict_unread(member);
  member.last_read = ++reads_;
  member.times_passed_over = 0;

  if (member.state == State::busy) fill_busy(member, limit);
  if (member.state == State::quiet) fill_quiet(&member);
  // Every reader may be left holding its last chunk, so together they get one share.
  const auto out = feed.hand_over(limit, slot_bytes_ / members_.size(), end);

  if (!out.empty()) {
    const bool steady = member.state == State::quiet && now - member.last_record < kSteadyWithin;
    member.steady_reads = steady ? member.steady_reads + 1 : 0;
    member.last_record = now;
  }
  const bool fetching = member.state == State::busy || member.state == State::quiet;
  if (!feed.verified() || (fetching && feed.waiting() == 0 && out.size() < limit &&
                           (feed.at_end() || feed.offset() >= member.high_watermark))) {
    member.last_vouched = now;
  }
  if (feed.waiting() != 0 && out.size() < limit) wake_();

  end_turn_if_due(member, now);
  if (member.state == State::parked && now >= member.rests_until) {
    member.state = State::queued;
    line_.push_back(&member);
  }
  grant_slots();
  if (member.state == State::quiet && feed.at_end() && feed.waiting() == 0)
    with_news_.erase(&member);
  return out;
}

std::vector<Partition> Prefetcher::with_news() {
  if (!quiet_members_.empty()) fill_quiet(nullptr);
  std::vector<Partition> partitions;
  partitions.reserve(with_news_.size());
  for (const Member* member : with_news_) partitions.push_back(member->feed.partition());
  return partitions;
}

std::int64_t Prefetcher::lag(Member& member) {
  note_watermark(member);
  const auto& feed = member.feed;
  const bool more_fetched = member.queue && rd_kafka_queue_length(member.queue.get()) != 0;
  // The high watermark counts the records of open transactions, which cannot be read yet.
  if (feed.at_end() && feed.waiting() == 0 && !more_fetched) return 0;
  const auto end = std::max(member.high_watermark, feed.accepted_offset());
  return std::max<std::int64_t>(end - feed.offset(), feed.verified() ? 0 : 1);
}

void Prefetcher::note_watermark(Member& member) {
  if (member.state != State::busy && member.state != State::quiet) return;
  const auto& consumer = member.state == State::busy ? busy_ : quiet_;
  member.high_watermark =
      std::max(member.high_watermark, consumer.high_watermark(member.feed.partition()));
}

void Prefetcher::fill_busy(Member& member, std::size_t limit) {
  const auto& feed = member.feed;
  if (feed.waiting() >= limit || feed.waiting_bytes() >= slot_bytes_ / 8) return;
  const bool took = Consumer::drain(
      member.queue.get(), [&](const rd_kafka_message_t& message) { accept(member, message); });
  if (doubt_after_disconnect(busy_, busy_disconnects_, State::busy)) return;
  if (!obey_verdict(member)) return;
  note_watermark(member);
  // With others in line the turn ends now.
  if (took && line_.empty()) busy_.rouse();
}

void Prefetcher::fill_quiet(const Member* asking) {
  bool news = false;
  std::vector<Member*> halted;
  const bool took = Consumer::drain(quiet_queue_.get(), [&](const rd_kafka_message_t& message) {
    const auto found = quiet_members_.find({message.rkt, message.partition});
    if (found == quiet_members_.end() || found->second->verdict != Feed::Verdict::go_on) return;
    Member& member = *found->second;
    news = news || (asking != nullptr && &member != asking);
    accept(member, message);
    if (member.verdict != Feed::Verdict::go_on) halted.push_back(&member);
  });
  if (doubt_after_disconnect(quiet_, quiet_disconnects_, State::quiet) || !took) return;

  for (Member* member : halted) obey_verdict(*member);
  shed_quiet();
  quiet_.rouse();
  if (news) wake_();
}

/// Sends the partitions that hold the most to the slots, until the rest fit their share.
void Prefetcher::shed_quiet() {
  while (true) {
    std::size_t total = 0;
    Member* largest = nullptr;
    for (Member* member : with_news_) {
      if (member->state != State::quiet) continue;
      total += member->feed.waiting_bytes();
      if (largest == nullptr || member->feed.waiting_bytes() > largest->feed.waiting_bytes()) {
        largest = member;
      }
    }
    if (largest == nullptr || total <= slot_bytes_ / 8) return;
    if (holders_.size() < slots_) {
      stop(*largest, State::draining);
      holders_.push_back(largest);
    } else {
      stop(*largest, State::parked);
      largest->feed.drop_waiting();
    }
    wake_();
  }
}

void Prefetcher::accept(Member& member, const rd_kafka_message_t& message) {
  if (member.feed.at_end()) with_news_.insert(&member);
  if (member.verdict == Feed::Verdict::go_on) member.verdict = member.feed.accept(message);
}

/// Returns whether the member's fetch goes on.
bool Prefetcher::obey_verdict(Member& member) {
  const auto verdict = member.verdict;
  if (verdict == Feed::Verdict::go_on) return true;
  stop(member, State::parked);
  // Records that came before the loss are read first. The next fetch finds the loss again.
  if (verdict == Feed::Verdict::suspect && member.feed.waiting() == 0) {
    member.feed.doubt();
    member.rests_until = Clock::now() + kSuspectsRest;
    if (std::ranges::count(suspects_, &member) == 0) suspects_.push_back(&member);
  }
  wake_();
  return false;
}

/// Asks the suspects' leaders in turn, on another thread, since one may not answer for long.
void Prefetcher::inquire() {
  if (inquiry_.valid()) {
    if (inquiry_.wait_for(0s) != std::future_status::ready) return;
    Member& subject = *suspects_.front();
    suspects_.pop_front();
    const std::optional<Extent> extent = inquiry_.get();
    Feed& feed = subject.feed;
    const bool is_open = !feed.verified() && feed.offset() == inquired_offset_;
    if (extent && is_open && feed.confirm(*extent)) {
      if (subject.state != State::queued) stop(subject, State::parked);
      subject.rests_until = {};
      wake_();
    }
  }
  if (suspects_.empty()) return;
  const Feed& feed = suspects_.front()->feed;
  inquired_offset_ = feed.offset();
  inquiry_ = std::async(std::launch::async, [this, partition = feed.partition()] {
    std::optional<Extent> extent;
    try {
      extent = extent_of(busy_, partition, within(kInquiryPatience));
    } catch (const Retry&) {
      extent.reset();  // Its next fetch raises the suspicion again, or ends it.
    }
    wake_();
    return extent;
  });
}

/// Call between accepting messages and handing them over: they may come from after the reconnect.
bool Prefetcher::doubt_after_disconnect(Consumer& consumer, std::uint64_t& seen, State affected) {
  consumer.poll();
  if (std::exchange(seen, consumer.disconnects()) == consumer.disconnects()) return false;
  if (const auto topic = consumer.recreated_topic()) throw InputLost(recreated(*topic));
  for (auto& member : members_) {
    const bool fetched_elsewhere =
        member.state != affected && (member.state == State::busy || member.state == State::quiet);
    if (!fetched_elsewhere) doubt(member);
  }
  wake_();
  return true;
}

void Prefetcher::doubt(Member& member) {
  if (member.state != State::queued) stop(member, State::parked);
  member.feed.doubt();
}

void Prefetcher::end_turn_if_due(Member& member, Clock::time_point now) {
  const auto& feed = member.feed;
  const bool exhausted =
      feed.verified() && (feed.at_end() || feed.accepted_offset() >= member.high_watermark);
  const auto silence = now - member.last_record;
  if (member.state == State::busy && line_.empty()) {
    if (exhausted && feed.waiting() == 0 && silence > kQuietAfter) make_quiet(member);
  } else if (member.state == State::busy) {
    const bool served = exhausted || feed.accepted_offset() > member.turn_began_at;
    if (served || silence > kLongestEmptyTurn) stop(member, State::draining);
  } else if (member.state == State::quiet && member.steady_reads >= kSteadyReadsToBeBusy &&
             holders_.size() < slots_ && line_.empty()) {
    member.steady_reads = 0;
    stop(member, State::parked);
  }
  if (member.state == State::draining && feed.waiting() == 0) {
    if (exhausted && !line_.empty()) {
      make_quiet(member);
    } else {
      stop(member, State::parked);
    }
  }
}

/// The engine may leave a partition unread until others catch up. Those need its slot.
void Prefetcher::evict_unread(const Member& asking) {
  if (line_.front() != &asking && line_.front()->last_read > asking.last_read) return;
  for (auto* holder : holders_) {
    if (holder->last_read > asking.last_read) continue;
    wake_();
    if (++holder->times_passed_over < kPassesBeforeEviction) continue;
    stop(*holder, State::parked);
    holder->feed.drop_waiting();
    return;
  }
}

void Prefetcher::grant_slots() {
  while (holders_.size() < slots_ && !line_.empty()) {
    auto& member = *line_.front();
    member.queue = waking_queue(busy_);
    busy_.start(member.feed.partition(), member.feed.fetch_offset(), member.queue.get());
    line_.pop_front();
    holders_.push_back(&member);
    member.state = State::busy;
    member.turn_began_at = member.feed.accepted_offset();
    member.times_passed_over = 0;
    member.last_record = Clock::now();
  }
}

void Prefetcher::make_quiet(Member& member) {
  const auto& partition = member.feed.partition();
  stop(member, State::parked);
  quiet_.start(partition, member.feed.fetch_offset(), quiet_queue_.get());
  quiet_members_[{quiet_.topic(partition.topic), partition.number}] = &member;
  member.state = State::quiet;
}

/// Ends the member's fetch. It gives up its slot too, unless it goes on to drain.
void Prefetcher::stop(Member& member, State next) {
  const auto& partition = member.feed.partition();
  note_watermark(member);
  if (member.state == State::busy) {
    busy_.stop(partition);
    member.queue.reset();
  } else if (member.state == State::quiet) {
    quiet_.stop(partition);
    quiet_members_.erase({quiet_.topic(partition.topic), partition.number});
  } else if (member.state == State::queued) {
    std::erase(line_, &member);
  }
  if (next != State::draining) std::erase(holders_, &member);
  with_news_.insert(&member);
  member.state = next;
  member.verdict = Feed::Verdict::go_on;
}

}  // namespace tine::detail::kafka
