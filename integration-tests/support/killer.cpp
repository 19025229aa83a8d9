#include "killer.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;

std::string kill_now(Process& job) {
  const Outcome outcome = job.end(SIGKILL);
  if (outcome.code != 128 + SIGKILL) throw Error("it ended by itself:\n" + outcome.err);
  return outcome.err;
}

}  // namespace

bool Killer::kill_starting() {
  Process job(next_command());
  const bool recovering = starts_++ % 4 != 3;
  if (recovering && !eventually([&] { return job.has_open(data_) || !job.running(); })) {
    throw Error("it never opened its directory:\n" + job.err());
  }
  pause_up_to(recovering ? 10ms : 30ms);
  return kill_now(job).find(" runs in ") == std::string::npos;
}

void Killer::kill_working(std::chrono::milliseconds spread) {
  LiveJob job(next_command());
  const std::int64_t before = job.describe().consumed;
  for (Description now = job.describe(); now.consumed == before; now = job.describe()) {
    job.client().describe({.seen = now.txid + 1, .timeout = 2min});
  }
  pause_up_to(spread);
  kill_now(job);
}

void Killer::pause_up_to(std::chrono::microseconds most) {
  std::this_thread::sleep_for(std::chrono::microseconds(random_() % most.count()));
}

Words Killer::next_command() {
  return command_ + Words{"--threads", std::to_string(1 + random_() % 3)};
}

}  // namespace tine::test
