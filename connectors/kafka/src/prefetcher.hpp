#pragma once

#include <deque>
#include <functional>
#include <future>
#include <list>
#include <set>
#include <vector>

#include "consumer.hpp"
#include "feed.hpp"

namespace tine::detail::kafka {

/// Fetches all the partitions of one thread within a memory budget. Used by that thread only.
///
/// librdkafka can bound only a queue, and has one fetch in flight per broker. So there are two
/// consumers. *Busy* partitions get one of a few slots: a queue of their own, and fetches that
/// return within 2 ms. If slots are short they take turns. *Quiet* partitions, however many, share
/// one queue and a long poll, which costs little while nothing happens and holds no busy one up.
class Prefetcher {
 public:
  /// A partition's place here.
  struct Member {
    explicit Member(Feed own) : feed(std::move(own)) {}

    enum class State {
      parked,    // not fetched, and not asked for since
      queued,    // waits for a slot
      busy,      // has a slot and is fetched
      draining,  // keeps its slot until its records are read
      quiet,     // shares the long poll
    };

    Feed feed;
    State state = State::parked;
    Queue queue;
    std::int64_t high_watermark = -1;
    /// Of the latest message of its fetch.
    Feed::Verdict verdict = Feed::Verdict::go_on;
    std::int64_t turn_began_at = 0;
    /// The number of its latest read, and how many reads of others found it still unread.
    std::uint64_t last_read = 0;
    int times_passed_over = 0;
    Clock::time_point last_record;
    /// How many reads in a row have found records, each soon after the one before.
    int steady_reads = 0;
    /// When it was last known to be the partition that was read before.
    Clock::time_point last_vouched;
    /// It stays parked until then.
    Clock::time_point rests_until;
  };

  /// It is laid out for about so many `partitions`, but serves any number.
  Prefetcher(const std::string& brokers, const Properties& properties, std::size_t budget,
             std::size_t partitions, std::function<void()> wake);

  /// Has both consumers learn the topics' leaders, which they would do by themselves a second
  /// later.
  void connect(const std::vector<std::string>& topics, const Patience& patience);

  Member& join(Feed feed);
  void leave(Member& member);

  /// The partition's next records, up to `limit`, and before the offset `end`. They last until it
  /// is read again.
  std::span<const RawRecord> read(Member& member, std::size_t limit, std::int64_t end = INT64_MAX);
  /// About how many offsets are unread, as of the latest fetch.
  std::int64_t lag(Member& member);
  /// All but the quiet partitions that have had nothing since they were read to their end.
  std::vector<Partition> with_news();

 private:
  using State = Member::State;

  void fill_busy(Member& member, std::size_t limit);
  /// `asking` is null if the caller will read whichever has news.
  void fill_quiet(const Member* asking);
  void shed_quiet();
  void accept(Member& member, const rd_kafka_message_t& message);
  bool obey_verdict(Member& member);
  void inquire();
  bool doubt_after_disconnect(Consumer& consumer, std::uint64_t& seen, State affected);

  void end_turn_if_due(Member& member, Clock::time_point now);
  void evict_unread(const Member& asking);
  void grant_slots();

  void make_quiet(Member& member);
  void stop(Member& member, State next);
  void doubt(Member& member);
  void note_watermark(Member& member);
  Queue waking_queue(Consumer& consumer);

  std::function<void()> wake_;
  std::size_t slots_;
  std::size_t slot_bytes_;
  Consumer busy_;
  Consumer quiet_;
  Queue quiet_queue_;
  std::uint64_t busy_disconnects_ = 0;
  std::uint64_t quiet_disconnects_ = 0;

  std::list<Member> members_;
  std::map<std::pair<const rd_kafka_topic_t*, std::int32_t>, Member*> quiet_members_;
  std::set<Member*> with_news_;
  std::vector<Member*> holders_;
  std::deque<Member*> line_;
  std::uint64_t reads_ = 0;

  /// Those that seem to have lost records. The first may be the subject of `inquiry_`.
  std::deque<Member*> suspects_;
  /// The offset that the subject had, and what its leader says, if it does.
  std::int64_t inquired_offset_ = 0;
  std::future<std::optional<Extent>> inquiry_;
};

}  // namespace tine::detail::kafka
