#include "job_control.hpp"

#include <fmt/format.h>

#include <thread>

#include "tine/detail/in_quotes.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Clock::duration kSinkDelay = 2s;

struct SavepointSummary {
  std::string savepoint;
  std::string job;
  std::string uuid;
  TxId txid = 0;
  std::uint64_t rows = 0;
  std::uint64_t undelivered = 0;
  std::uint64_t bytes = 0;
};
BOOST_DESCRIBE_STRUCT(SavepointSummary, (), (savepoint, job, uuid, txid, rows, undelivered, bytes))

}  // namespace

void Patience::check() const {
  if (cancelled_) throw Refusal(Reason::stopping, "the job is stopping");
  if (Clock::now() < deadline()) return;
  throw Refusal(Reason::timed_out,
                fmt::format("{} timed out after {} ms", what_, timeout_.count()));
}

QueryReply take_savepoint(const SavepointTarget& target, const Committed& committed,
                          std::uint32_t workers,
                          const std::function<std::vector<SavedOutput>(std::uint32_t)>& undelivered,
                          const Patience& patience) {
  const auto is_held = [&](const SavedOutput& one) { return target.held_sinks.contains(one.sink); };
  std::vector<std::vector<SavedOutput>> held(workers);
  if (target.release_sinks) {
    for (std::uint32_t slot = 0; slot < workers; ++slot)
      std::ranges::copy_if(undelivered(slot), std::back_inserter(held[slot]), is_held);
    target.release_sinks();
  }
  const auto until = Clock::now() + std::min(kSinkDelay, (patience.deadline() - Clock::now()) / 2);
  const auto output = [&](std::uint32_t slot) {
    while (true) {
      std::vector<SavedOutput> batches = undelivered(slot);
      std::erase_if(batches, is_held);
      if (batches.empty() || Clock::now() >= until) {
        std::ranges::move(held[slot], std::back_inserter(batches));
        return batches;
      }
      patience.check();
      std::this_thread::sleep_for(50ms);
    }
  };
  const SavepointIndex index =
      write_savepoint(target, committed, workers, output, [&] { patience.check(); });

  SavepointSummary summary{target.folder.string(), index.catalog.job, index.catalog.uuid,
                           index.txid, index.rows};
  for (const auto& [sink, rows] : index.undelivered) summary.undelivered += rows;
  summary.bytes = bytes_of(index);
  log_info(
      fmt::format("wrote a savepoint of txid {} to {}", index.txid, in_quotes(summary.savepoint)));
  QueryReply reply{index.txid};
  dump_json(summary, reply.rows.emplace_back());
  return reply;
}

void log_activity(bool active) {
  log_info(active ? "activated" : "deactivated: the job reads nothing until `tine activate`");
}

QueryReply activity_reply(bool active, TxId txid) {
  return {txid, {fmt::format(R"({{"active":{},"txid":{}}})", active, txid)}};
}

}  // namespace tine::detail
