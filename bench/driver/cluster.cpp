#include <fmt/core.h>

#include <csignal>
#include <future>
#include <list>

#include "bare_consumer.hpp"
#include "benchmarks.hpp"
#include "cluster.hpp"
#include "inputs.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/formats/json.hpp"

namespace tine::bench {
namespace {

using namespace std::chrono_literals;
using test::KafkaTopic;

constexpr auto kSessionTimeout = 2s;
constexpr auto kClusterWarmUp = 3s;
constexpr std::int64_t kFailoverRate = 20'000;
constexpr auto kClusterPatience = 2min;

/// A process of `words` with its own disk, which listens.
struct Member {
  Member(const Cluster& cluster, const KafkaTopic& topic, const Words& flags = {})
      : job(kWords, topic) {
    launch(cluster, flags);
  }

  void launch(const Cluster& cluster, Words flags = {}) {
    flags.emplace_back("--listen=0");
    address = child.emplace(cluster.command(job, flags)).await_address();
    client.emplace(detail::parse_endpoint(address));
  }

  /// Returns once the first `records` have committed, with partitions taking turns.
  void await_sentences(std::int64_t records) {
    detail::ReadOptions options{.timeout = 1h};
    for (std::int64_t index = records - kPartitions; index < records; ++index) {
      options.after.push_back(
          fmt::format("sentences:{}@{}", index % kPartitions, index / kPartitions));
    }
    client->describe(options);
  }

  /// Returns once a query shows that a word has been counted, once.
  void await_word(const std::string& word) {
    const auto counted = [&] {
      return client->get("counts", {word}, {.timeout = kClusterPatience}).rows == Words{"1"};
    };
    if (!test::eventually(counted)) throw std::runtime_error("the count is wrong after a kill");
  }

  const Job job;
  std::optional<Child> child;
  std::string address;
  std::optional<detail::QueryClient> client;
};

// What `describe` says.
struct Roles {
  std::string coordinator;
  Words slots;
  Words standbys;
};
BOOST_DESCRIBE_STRUCT(Roles, (), (coordinator, slots, standbys))

struct ClusterDescription {
  Roles cluster;
};
BOOST_DESCRIBE_STRUCT(ClusterDescription, (), (cluster))

void feed(const KafkaTopic& topic, std::int64_t rate, const std::stop_token& stop) {
  test::KafkaProducer producer(topic);
  Sentences sentences;
  const auto start = Clock::now();
  for (std::int64_t index = 0; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
    const auto due = static_cast<std::int64_t>(seconds(Clock::now() - start) * rate);
    for (; index < due; ++index) {
      producer.send(
          {.value = sentences.next(), .partition = static_cast<int>(index % kPartitions)});
    }
  }
}

/// The longest that queries to the member showed no new txid, while `change` ran and a little
/// after.
double longest_pause(const Member& member, const std::function<void()>& change) {
  std::promise<double> longest;
  std::jthread watcher([&](const std::stop_token& stop) {
    try {
      detail::QueryClient client(detail::parse_endpoint(member.address));
      Clock::duration most{};
      TxId seen = 0;
      for (auto moved = Clock::now(); !stop.stop_requested(); std::this_thread::sleep_for(10ms)) {
        const TxId txid = client.get("counts", {"a"}, {.timeout = kClusterPatience}).txid;
        most = std::max(most, Clock::now() - moved);
        if (std::exchange(seen, txid) != txid) moved = Clock::now();
      }
      longest.set_value(seconds(most));
    } catch (...) {
      longest.set_exception(std::current_exception());
    }
  });
  // On this thread, since a child ends with the thread that launched it.
  change();
  std::this_thread::sleep_for(kClusterWarmUp);
  watcher.request_stop();
  return longest.get_future().get();
}

/// From two workers to one and back, and then to another build.
void measure_switches(const Cluster& cluster, const KafkaTopic& topic, std::list<Member>& members,
                      Figure& figure) {
  Member& first = members.front();
  const auto rescale = [&](std::uint32_t workers) {
    return longest_pause(first, [&] { first.client->rescale(workers, {.timeout = 1h}); });
  };
  figure.values.emplace_back("rescale_down_s", rescale(1));
  figure.values.emplace_back("rescale_up_s", rescale(2));
  figure.values.emplace_back("upgrade_s", longest_pause(first, [&] {
                               for (int count = 0; count < 2; ++count)
                                 members.emplace_back(cluster, topic, Words{"--on-error=skip"});
                               members.back().child->await_line("this process works slot");
                             }));
  topic.append({"aftertheswitches"});
  members.back().await_word("aftertheswitches");
}

/// Two workers and a standby, with default flags.
Figure handovers(const test::PrivateZooKeeper& zookeeper, const std::string& name,
                 std::int64_t keys) {
  const KafkaTopic topic(kPartitions);
  kLongWords.fill(topic, keys);
  const Cluster cluster(zookeeper, 2);
  // By age, so the first is the coordinator and the last the standby.
  std::list<Member> members;
  members.emplace_back(cluster, topic).child->await_line("this process is the coordinator");
  members.emplace_back(cluster, topic).await_sentences(keys);
  Figure figure{name,
                {{"state_mib", static_cast<double>(keys * kLongWordBytes) / (1 << 20)}},
                "sigterm at most 1, and the others at most 2"};
  members.emplace_back(cluster, topic);
  const std::jthread feeding([&](const auto& stop) { feed(topic, kFailoverRate, stop); });
  // What the job pauses for anyway, in the seconds before each signal.
  double undisturbed = 0;
  for (const int signal : {SIGTERM, SIGKILL}) {
    for (const int place : {0, 1}) {
      members.back().child->await_line("this standby has every slot's state");
      undisturbed = std::max(undisturbed, longest_pause(members.back(), [] {}));
      const auto victim = std::next(members.begin(), place);
      const std::string described = members.back().client->describe({}).rows.at(0);
      const Roles roles = json<ClusterDescription>().decode({.value = described}).cluster;
      if (std::ranges::count(roles.slots, roles.coordinator) != 1 || roles.standbys.size() != 1) {
        throw std::runtime_error("the cluster is not as planned: " + described);
      }
      const std::string label = fmt::format("{}_{}_s", signal == SIGTERM ? "sigterm" : "sigkill",
                                            place == 0 ? "coordinator" : "worker");
      const std::string word = fmt::format("afterthesignal{}x{}", signal, place);
      const double pause = longest_pause(members.back(), [&] {
        kill(victim->child->pid(), signal);
        if (signal == SIGTERM) victim->child->wait();
        topic.append({word});
        members.back().await_word(word);
      });
      fmt::print(stderr, "{} {} {:.3f}\n", name, label, pause);
      figure.values.emplace_back(label, pause);
      victim->child.reset();
      members.splice(members.end(), members, victim);
      if (signal == SIGTERM || place == 0) victim->launch(cluster);
    }
  }
  figure.values.emplace_back("undisturbed_s", undisturbed);
  members.pop_back();
  try {
    measure_switches(cluster, topic, members, figure);
  } catch (const Error&) {
    for (const Member& member : members) member.child->check_running();
    throw;
  }
  return figure;
}

/// From launch to the commit of a new record, for a worker that was killed with that many keys.
Recovery rejoin(const test::PrivateZooKeeper& zookeeper, std::int64_t keys) {
  const KafkaTopic topic(kPartitions);
  kLongWords.fill(topic, keys);
  const Cluster cluster(zookeeper, 1, kSessionTimeout);
  Member worker(cluster, topic);
  worker.await_sentences(keys);
  worker.child.reset();
  const double disk_mib = worker.job.disk_mib();
  topic.append({"again"});
  // The wait for the old session to expire would hide the difference.
  std::this_thread::sleep_for(kSessionTimeout + 1s);

  const auto start = Clock::now();
  worker.launch(cluster);
  worker.await_word("again");
  return {seconds(Clock::now() - start), disk_mib};
}

}  // namespace

Figures failover(Session& session) {
  const test::PrivateZooKeeper zookeeper;
  return {handovers(zookeeper, "failover/small", session.records / 10),
          handovers(zookeeper, "failover/large", session.records * 5)};
}

Figures cluster_restart(Session& session) {
  const test::PrivateZooKeeper zookeeper;
  return recoveries("cluster-restart", session.records,
                    [&](std::int64_t keys) { return rejoin(zookeeper, keys); });
}

Figures two_workers(Session& session) {
  const test::PrivateZooKeeper zookeeper;
  // Forming a cluster takes about 0.1 s, which is no part of its rate.
  const std::int64_t records = 3 * session.records;
  const KafkaTopic& topic = session.topic(kSentences, records);
  const double embedded = session.rate(kWords, records);
  const Digest expected = session.expected(kWords, records);
  const unsigned cores = std::thread::hardware_concurrency();
  Figures figures;
  for (const auto& [name, threads] : {std::pair("two-workers/all-cores-each", cores),
                                      {"two-workers/half-each", std::max(1U, cores / 2)}}) {
    const Cluster cluster(zookeeper, 2);
    const Words flags{"--until-caught-up", fmt::format("--threads={}", threads)};
    const std::array<Job, 2> jobs{Job(kWords, topic), Job(kWords, topic)};
    const auto start = Clock::now();
    Child first(cluster.command(jobs[0], flags));
    Child second(cluster.command(jobs[1], flags));
    const double cpu_seconds = first.wait().cpu_seconds + second.wait().cpu_seconds;
    const double rate = records / seconds(Clock::now() - start);
    if (jobs[0].result() + jobs[1].result() != expected) {
      throw std::runtime_error("words is wrong on two workers");
    }
    figures.push_back({name,
                       {{"of_embedded", rate / embedded},
                        {"records_per_s", rate},
                        {"embedded_records_per_s", embedded},
                        {"threads", threads},
                        {"cpu_ns_per_record", cpu_seconds * 1e9 / records}},
                       "of_embedded at least 0.9"});
  }
  return figures;
}

}  // namespace tine::bench
