#include "site.hpp"

#include <fmt/chrono.h>

#include <boost/json.hpp>
#include <csignal>

#include "tine/detail/query_client.hpp"

namespace tine::chaos {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 90s;

}  // namespace

Site::Site(const std::filesystem::path& home, int servers)
    // A lone Kafka 4.4 can lose a confirmed commit as it shuts down; see docs/kafka.md.
    : kafka("kafka", servers, servers == 1 ? "--version 3.8.0" : "", "log.segment.bytes=33554432"),
      zookeeper("zookeeper", servers),
      feeder_(orders_, kPartitions, 1, [this](std::int64_t id) { return order_json(fed_ = id); }) {
  const test::Words command{"chaos-job",
                            "run",
                            "--source=orders=" + orders_.address(),
                            "--sink=lines=" + lines_.address(),
                            "--delta-log=kafka://" + kafka.address(),
                            "--snapshots=s3://tine/snapshots",
                            "--workers=2",
                            "--session-timeout=2s",
                            "--memory=64M",
                            "--threads=2"};
  std::filesystem::create_directories(home);
  for (const char* const name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE",
                                 "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ENDPOINT_URL_S3"}) {
    unsetenv(name);
  }
  setenv("AWS_ENDPOINT_URL", ("http://" + store_link.address()).c_str(), 1);
  setenv("AWS_SHARED_CREDENTIALS_FILE", (store.directory() / "credentials").c_str(), 1);
  test::Words zookeepers;
  for (int server = 1; server <= servers; ++server)
    zookeepers.push_back(zookeeper.address_of(server));
  std::vector<std::string> addresses;
  for (int number = 0; number < kMachines; ++number) {
    Machine& machine =
        machines.emplace_back(home / fmt::format("machine-{}", number), command, zookeepers);
    addresses.push_back(machine.query_address());
    say(fmt::format("{} answers queries at {} and peers at {}", machine.name(), addresses.back(),
                    machine.peer_address()));
  }
  auditor_.emplace(addresses);
  output_watch_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
      std::int64_t end = 0;
      test::error_of([&] { end = lines_.end(); });
      const std::lock_guard lock(output_mutex_);
      output_.see(end);
    }
  });
}

test::TopicOptions Site::topic(int partitions) const {
  return {.partitions = partitions,
          .broker = kafka.address(),
          .config = {{"min.insync.replicas", std::to_string(kafka.size() / 2 + 1)}},
          .replicas = kafka.size()};
}

std::int64_t Site::output_end() {
  const std::lock_guard lock(output_mutex_);
  return output_.highest();
}

Site::Pauses Site::take_pauses() {
  const std::lock_guard lock(output_mutex_);
  return {auditor_->take_longest_pause(), output_.take_longest()};
}

void Site::await_replicas() {
  await("all replicas to be in sync", [&] {
    return std::ranges::all_of(test::topic_facts(kafka.address()), [&](const auto& topic) {
      return topic.second.in_sync == kafka.size();
    });
  });
}

void Site::await_election(int without) {
  await("Kafka's election", [&] {
    return test::brokers_alive(kafka.address_of(without % kafka.size() + 1)) < kafka.size();
  });
}

void Site::say(const std::string& text) {
  const auto now = std::chrono::system_clock::now();
  fmt::print("{:%T}.{:03} {}\n", fmt::gmtime(now), now.time_since_epoch() / 1ms % 1000, text);
  std::fflush(stdout);
}

void Site::check() {
  auditor_->check();
  for (Machine& machine : machines) machine.check();
}

void Site::watch(Clock::duration time) {
  std::this_thread::sleep_for(time);
  check();
}

void Site::await(const std::string& what, const std::function<bool()>& holds) {
  for (const auto deadline = Clock::now() + kPatience;; watch(50ms)) {
    for (Machine& machine : machines) machine.start();
    if (holds()) return;
    if (Clock::now() > deadline) throw Error(fmt::format("waited {} for {}", kPatience, what));
  }
}

void Site::await_orders(std::int64_t orders) {
  for (const Machine& machine : machines) {
    await(fmt::format("{} to show {} orders", machine.name(), orders), [&] {
      const std::optional<Balances> balances = auditor_->audit(machine.query_address());
      return balances && -(*balances)[kMeterSupply] >= orders;
    });
  }
}

void Site::await_commits() {
  const std::int64_t written = output_end();
  await_orders(fed_ + 2);
  await("new output", [&] { return output_end() > written; });
}

detail::QueryReply Site::ask(
    const std::function<detail::QueryReply(detail::QueryService&)>& query) {
  detail::QueryClient client(detail::parse_endpoint(machines.front().query_address()));
  detail::QueryReply reply;
  await("an answer", [&] {
    try {
      reply = query(client);
      return true;
    } catch (const Error& error) {
      if (!is_outage(error)) throw;
      return false;
    }
  });
  return reply;
}

Roles Site::roles() {
  const auto reply = ask([](auto& job) { return job.describe({}); });
  const boost::json::value cluster = boost::json::parse(reply.rows.at(0)).at("cluster");
  const auto machine_at = [&](const boost::json::value& address) {
    for (Machine& machine : machines) {
      if (address.as_string() == machine.peer_address()) return &machine;
    }
    throw Error("the cluster has a stranger: " + reply.rows[0]);
  };
  Roles roles{machine_at(cluster.at("coordinator"))};
  for (const auto& slot : cluster.at("slots").as_array()) roles.slots.push_back(machine_at(slot));
  return roles;
}

void Site::finish() {
  const std::int64_t orders = feeder_.finish();
  await_orders(orders);
  const auto memos = ask([](auto& job) { return job.get("memos", numbered_keys(kMemos), {}); });
  const std::vector<Machine*> workers = roles().slots;
  auditor_->stop();
  output_watch_ = {};
  check();

  say("stop all, and run again to close the windows");
  for (Machine& machine : machines) machine.signal(SIGTERM);
  for (Machine& machine : machines) machine.await_exit();
  for (Machine* worker : workers) worker->start({"--until-caught-up", "--close-windows"});
  for (Machine* worker : workers) worker->await_exit();

  const std::vector<test::KafkaRecord> output = lines_.read();
  const Model model(orders, output);
  model.check_balances(auditor_->seen());
  model.check_memos(memos.rows);

  std::size_t restores = 0;
  for (const Machine& machine : machines) {
    for (const std::string& line : test::lines_of(machine.log())) {
      restores += line.find("from the snapshot of") != std::string::npos ? 1 : 0;
    }
  }
  fmt::print("{} orders in {} commits, with {} restores from a snapshot\n", orders, memos.txid,
             restores);
  fmt::print("The state, {} lines of output and {} answers at {} txids are the model's.\n",
             output.size(), auditor_->answers(), auditor_->seen().size());
}

}  // namespace tine::chaos
