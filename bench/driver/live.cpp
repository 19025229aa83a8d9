#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <future>
#include <numeric>

#include "bare_consumer.hpp"
#include "benchmarks.hpp"
#include "inputs.hpp"
#include "packed_producer.hpp"
#include "synced_counts.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/formats/json.hpp"

namespace tine::bench {
namespace {

using namespace std::chrono_literals;
using detail::QueryClient;
using test::KafkaTopic;

/// A job is usually started before its load, and reads otherwise while it has none.
constexpr auto kIdleFirst = 1s;
constexpr auto kWarmUp = 3s;
constexpr auto kMeasured = 6s;
constexpr auto kPatience = 2min;

/// A job that listens, with a client. It gets SIGKILL when this object goes.
struct Listening {
  explicit Listening(const Job& job, Words flags = {})
      : child([&] {
          flags.push_back("--listen=0");
          return job.command(flags);
        }()),
        client(detail::parse_endpoint(child.await_address())) {}

  Child child;
  QueryClient client;
};

/// The address of the record that was sent as number `index`, with partitions taking turns.
std::string sentence_address(std::int64_t index) {
  return fmt::format("sentences:{}@{}", index % kPartitions, index / kPartitions);
}

/// Returns once the first `records` that were sent so have committed.
void await_sentences(QueryClient& client, std::int64_t records) {
  detail::ReadOptions options{.timeout = 1h};
  for (int back = 1; back <= kPartitions; ++back) {
    options.after.push_back(sentence_address(records - back));
  }
  client.describe(options);
}

struct Offset {
  std::int64_t partition;
  std::int64_t next_offset;
};
BOOST_DESCRIBE_STRUCT(Offset, (), (partition, next_offset))

struct Description {
  std::vector<Offset> offsets;

  bool has_committed(std::int64_t index) const {
    const auto found = std::ranges::find(offsets, index % kPartitions, &Offset::partition);
    return found != offsets.end() && found->next_offset > index / kPartitions;
  }
};
BOOST_DESCRIBE_STRUCT(Description, (), (offsets))

/// When each probe was sent, or seen.
using Times = std::vector<Clock::time_point>;

/// Records at a steady rate, with partitions taking turns. One of each `stride` is a probe.
struct Load {
  std::int64_t rate;
  std::int64_t stride;
  Times (*send)(const Load& load, const KafkaTopic& topic);
  std::chrono::seconds measured = kMeasured;

  std::int64_t records() const { return rate * (kWarmUp + measured).count(); }
  std::size_t probes() const { return static_cast<std::size_t>(records() / stride); }
  /// It is the last record of its stride in one partition, and they take turns at that too.
  std::int64_t index_of_probe(std::size_t probe) const {
    const auto number = static_cast<std::int64_t>(probe);
    return (number + 1) * stride - 1 - number % std::min<std::int64_t>(stride, kPartitions);
  }
};

struct Delays {
  double p50_ms;
  double p99_ms;
};

/// Calls `send` when each probe is due. Its delay counts from then, even if the sender is late.
Times at_steady_rate(const Load& load, const std::function<void(std::int64_t probe)>& send) {
  Times due;
  const auto start = Clock::now();
  for (std::int64_t probe = 0; due.size() < load.probes(); ++probe) {
    due.push_back(start + Clock::duration(1s) * probe * load.stride / load.rate);
    std::this_thread::sleep_until(due.back());
    send(probe);
  }
  return due;
}

/// Each is a probe. A bid's auction is its index, and it leads the JSON that comes out.
Times send_large_bids(const Load& load, const KafkaTopic& topic) {
  test::KafkaProducer producer(topic, {{"linger.ms", "1"},
                                       {"socket.nagle.disable", "true"},
                                       {"delivery.report.only.error", "true"}});
  Times sent = at_steady_rate(load, [&](std::int64_t index) {
    producer.send({.value = Bid{.auction = index, .bidder = index, .price = 9000}.json(),
                   .partition = static_cast<int>(index % kPartitions)});
  });
  producer.flush();
  return sent;
}

/// Each request holds a stride of records.
Times send_packed_sentences(const Load& load, const KafkaTopic& topic) {
  constexpr int kDistinctRequests = 100;
  Sentences sentences;
  PackedProducer producer(topic.broker(), topic.name(), kDistinctRequests,
                          static_cast<int>(load.stride / kPartitions),
                          [&]() -> std::string_view { return sentences.next(); });
  return at_steady_rate(load, [&](std::int64_t /*probe*/) { producer.send(); });
}

Delays measure(const Load& load, const KafkaTopic& topic, const std::function<Times()>& watch) {
  auto watching = std::async(std::launch::async, watch);
  const Times sent = load.send(load, topic);
  const Times seen = watching.get();
  std::vector<double> delays;
  for (std::size_t probe = 0; probe < sent.size(); ++probe) {
    if (sent[probe] - sent[0] >= kWarmUp)
      delays.push_back(seconds(seen[probe] - sent[probe]) * 1e3);
  }
  return {percentile(delays, 50), percentile(delays, 99)};
}

/// Watches a topic with a bare consumer. `index_of` tells which record of the load a message is.
/// With `counts`, a record is not seen until they have committed it.
Times consume(const Load& load, const KafkaTopic& topic, auto index_of,
              SyncedCounts* counts = nullptr) {
  BareConsumer consumer(topic.broker(), topic.name());
  Times seen(load.probes());
  std::int64_t records = 0;
  for (const auto deadline = Clock::now() + kPatience;
       records < load.records() && Clock::now() < deadline;) {
    std::vector<std::size_t> probes;
    consumer.poll([&](const rd_kafka_message_t& message) {
      ++records;
      if (counts != nullptr) counts->add(value_of(message));
      const std::int64_t index = index_of(message);
      const auto probe = static_cast<std::size_t>(index / load.stride);
      if (probe < seen.size() && index == load.index_of_probe(probe)) probes.push_back(probe);
    });
    if (counts != nullptr) counts->commit();
    for (const std::size_t probe : probes) seen[probe] = Clock::now();
  }
  if (records != load.records() || std::ranges::count(seen, Clock::time_point()) > 0) {
    throw std::runtime_error(fmt::format("{} records were sent, but the {} that came are not those",
                                         load.records(), records));
  }
  return seen;
}

/// Watches a job with queries that wait for the next probe. A reply stands for every probe that its
/// txid holds, so the watcher cannot fall behind the job.
Times await_probes(const Load& load, QueryClient& client) {
  auto format = json<Description>();
  Times seen;
  const auto next = [&] { return load.index_of_probe(seen.size()); };
  while (seen.size() < load.probes()) {
    const auto reply = client.describe({.after = {sentence_address(next())}, .timeout = kPatience});
    const auto now = Clock::now();
    const Description job = format.decode({.value = reply.rows.at(0)});
    while (seen.size() < load.probes() && job.has_committed(next())) seen.push_back(now);
  }
  return seen;
}

/// The disk can stall for some seconds after a large topic is deleted, which would count against
/// whatever is measured next.
void let_disk_settle() {
  constexpr auto kDeletion = 1s;
  constexpr auto kSettling = 6s;
  std::this_thread::sleep_for(kDeletion);
  ::sync();
  std::this_thread::sleep_for(kSettling);
}

/// It keeps at least the last three seconds of a load of sentences. The broker then reuses its
/// memory, which is slow to fault in on a virtual machine, and has no gigabyte to write out at
/// once.
KafkaTopic short_topic(const Load& load) {
  constexpr std::int64_t kSegmentBytes = 8 << 20;
  constexpr std::int64_t kSentenceBytes = 64;
  const std::int64_t kept = std::max(3 * load.rate * kSentenceBytes / kPartitions, kSegmentBytes);
  return KafkaTopic({.partitions = kPartitions,
                     .config = {{"segment.bytes", std::to_string(kSegmentBytes)},
                                {"retention.bytes", std::to_string(kept)},
                                {"file.delete.delay.ms", "0"}}});
}

/// With no job in between.
Delays bare_delays(const Load& load, SyncedCounts* counts = nullptr) {
  const KafkaTopic topic = short_topic(load);
  const auto index_of = [](const rd_kafka_message_t& message) {
    return message.offset * kPartitions + message.partition;
  };
  return measure(load, topic, [&] { return consume(load, topic, index_of, counts); });
}

Figure compared(std::string name, const Delays& job, const Delays& bare, std::string target = "") {
  return {std::move(name),
          {{"p99_times_bare", job.p99_ms / bare.p99_ms},
           {"p50_ms", job.p50_ms},
           {"p99_ms", job.p99_ms},
           {"bare_p50_ms", bare.p50_ms},
           {"bare_p99_ms", bare.p99_ms}},
          std::move(target)};
}

/// Asks for one word after another until the job stops. Returns each query's time in ms.
std::vector<double> query_flat_out(QueryClient& client, Sentences& words) {
  std::vector<double> times;
  try {
    while (true) {
      const std::vector<std::string> keys{words.next_word()};
      const auto start = Clock::now();
      client.get("counts", keys, {});
      times.push_back(seconds(Clock::now() - start) * 1e3);
    }
  } catch (const detail::Unreachable&) {
    return times;
  } catch (const Error& error) {
    if (detail::reason_of(error) != detail::Reason::stopping) throw;
    return times;
  }
}

/// From launch to the commit of a new record, for a job that was killed with that many keys.
Recovery recover(std::int64_t keys) {
  const KafkaTopic topic(kPartitions);
  kLongWords.fill(topic, keys);
  const Job job(kWords, topic);
  {
    Listening killed(job);
    await_sentences(killed.client, keys);
  }
  const double disk_mib = job.disk_mib();
  topic.append({"again"}, static_cast<int>(keys % kPartitions));

  const auto start = Clock::now();
  Listening restarted(job);
  const auto reply = restarted.client.get(
      "counts", {"again"}, {.after = {sentence_address(keys)}, .timeout = kPatience});
  if (reply.rows != Words{"1"}) throw std::runtime_error("the count is wrong after a restart");
  return {seconds(Clock::now() - start), disk_mib};
}

}  // namespace

Figures queryable(Session& session) {
  // As from a producer with Kafka's default linger of 5 ms.
  constexpr std::int64_t kRequestsPerSecond = 200;
  // Over a shorter time, one stall of the machine or none would set a p99.
  constexpr auto kLong = 20s;
  const auto half = static_cast<std::int64_t>(session.rate(kWords, session.records) / 2);
  const std::int64_t stride = (half / kRequestsPerSecond / kPartitions + 1) * kPartitions;
  const Load load{stride * kRequestsPerSecond, stride, send_packed_sentences, kLong};
  let_disk_settle();
  const Delays bare = bare_delays(load);

  let_disk_settle();
  const test::Scratch directory;
  SyncedCounts counts(directory / "log");
  const Delays floor = bare_delays(load, &counts);

  let_disk_settle();
  const KafkaTopic topic = short_topic(load);
  const Job job(kWords, topic);
  Listening live(job);
  std::this_thread::sleep_for(kIdleFirst);
  const Delays delays = measure(load, topic, [&] { return await_probes(load, live.client); });
  Figure figure = compared("queryable", delays, bare, "p99_times_bare at most 5");
  figure.values.insert(figure.values.end(), {{"floor_p99_times_bare", floor.p99_ms / bare.p99_ms},
                                             {"floor_p50_ms", floor.p50_ms},
                                             {"floor_p99_ms", floor.p99_ms},
                                             {"records_per_s", load.rate}});
  return {figure};
}

Figures latency(Session& /*session*/) {
  const Load load{2000, 1, send_large_bids};
  const auto auction_of = [](const rd_kafka_message_t& message) {
    const std::string_view row = value_of(message);
    std::int64_t auction = -1;
    std::from_chars(row.data() + (row.find(':') + 1), row.data() + row.size(), auction);
    return auction;
  };
  const Delays bare = bare_delays(load);
  const Delays floor = [&] {
    const KafkaTopic input(kPartitions);
    const KafkaTopic output(kPartitions);
    const Child relay({"bare-relay", input.broker(), input.name(), output.name(), "--live"});
    std::this_thread::sleep_for(kIdleFirst);
    return measure(load, input, [&] { return consume(load, output, auction_of); });
  }();

  const KafkaTopic topic(kPartitions);
  const Job job(kRelay, topic);
  const Listening live(job);
  std::this_thread::sleep_for(kIdleFirst);
  const auto watch = [&] { return consume(load, job.output(), auction_of); };
  Figure figure = compared("latency", measure(load, topic, watch), bare,
                           "two thirds of Kafka Streams' p50, and half of its p99");
  figure.values.insert(figure.values.end(),
                       {{"bare_relay_p50_ms", floor.p50_ms}, {"bare_relay_p99_ms", floor.p99_ms}});
  return {figure};
}

Figures query_cost(Session& session) {
  const double alone = session.rate(kWords, session.records);
  const Job job(kWords, session.topic(kSentences, session.records));
  Sentences words;
  Listening live(job, {"--until-caught-up", "--close-windows"});
  auto querying =
      std::async(std::launch::async, [&] { return query_flat_out(live.client, words); });
  const Usage usage = live.child.wait();
  const std::vector<double> times = querying.get();
  session.check(job, kWords, session.records);
  if (std::reduce(times.begin(), times.end()) / 1e3 < usage.seconds / 2) {
    throw std::runtime_error("the queries took under half of the job's time; give more --records");
  }
  const double rate = session.records / usage.seconds;
  return {{"query-cost",
           {{"share_lost", 1 - rate / alone},
            {"records_per_s", rate},
            {"queries_per_s", times.size() / usage.seconds},
            {"query_p50_ms", percentile(times, 50)},
            {"query_p99_ms", percentile(times, 99)}},
           "share_lost under 0.25"}};
}

Figures idle(Session& session) {
  constexpr std::int64_t kRecords = 100'000;
  const Job counting(kWords, session.topic(kSentences, kRecords));
  const Job relaying(kRelay, session.topic(kBids, kRecords));
  Listening counter(counting);
  Listening relay(relaying);
  // A job that is still busy after the wait shows in the figures.
  await_sentences(counter.client, kRecords);
  std::this_thread::sleep_for(kWarmUp);

  const auto watch = [](const char* name, const Child& child) {
    const double cpu = child.cpu_seconds();
    const double written = child.bytes_written_to_disk();
    std::this_thread::sleep_for(kMeasured);
    return Figure{name,
                  {{"percent_of_core", (child.cpu_seconds() - cpu) / seconds(kMeasured) * 100},
                   {"bytes_written", child.bytes_written_to_disk() - written}},
                  "percent_of_core under 1, bytes_written 0"};
  };
  auto other = std::async(std::launch::async, [&] { return watch("idle/relay", relay.child); });
  return {watch("idle/words", counter.child), other.get()};
}

Figures restart(Session& session) { return recoveries("restart", session.records, recover); }

}  // namespace tine::bench
