#include "leadership.hpp"

#include <fmt/core.h>

#include "../startup.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {

using Clock = std::chrono::steady_clock;

Leadership::Leadership(Membership& membership, BoundJob& job, TaskQueue& control,
                       TaskThread& registry, Send send)
    : membership_(membership),
      job_(job),
      control_(control),
      registry_(registry),
      send_(std::move(send)),
      ledger_(membership.ledger()),
      leader_(coordinator_options(job.options), membership.self()),
      sources_(job) {}

void Leadership::tick(const Committed& committed) {
  try {
    if (Coordinator* const coordinator = leader_.coordinator())
      sources_.tick(*coordinator, committed);
  } catch (...) {
    leader_.fail(current_fatal_failure(), Clock::now());
  }
}

bool Leadership::advance() {
  amended_ |= leader_.coordinator() != nullptr;
  auto commands = leader_.advance(Clock::now());
  for (auto& command : commands) std::visit([&](auto& one) { obey(one); }, command);
  return !commands.empty();
}

void Leadership::obey(Leader::Send& command) { send_(command.to, std::move(command.message)); }

void Leadership::obey(const Leader::Warn& warning) { log_warning(warning.text); }

void Leadership::obey(Leader::Read /*read*/) {
  ask_ledger([this]() -> TaskQueue::Task {
    const ClusterRecord record = membership_.found(ledger_.read());
    if (record.builds.current != membership_.self().build) {
      has_installed_ = false;
    } else if (!has_installed_) {
      membership_.install_catalog();
      if (!membership_.has_stored_catalog()) return [] { throw Retry(kCatalogMovedOn); };
      has_installed_ = true;
      log_info("this process is the coordinator");
    }
    return [this, record, version = ledger_.version()] { on_read(record, version); };
  });
}

void Leadership::obey(Leader::Write& write) {
  ask_ledger([this, wanted = std::move(write)]() -> TaskQueue::Task {
    if (!ledger_.write(wanted.record, wanted.version)) throw Retry("another write came first");
    return [this, version = ledger_.version()] { leader_.on_written(version); };
  });
}

void Leadership::ask_ledger(std::function<TaskQueue::Task()> request) {
  registry_.post([this, ask = std::move(request)] {
    try {
      control_.post(ask());
    } catch (const Retry& trouble) {
      control_.post([this, cause = std::string(trouble.what())] {
        if (!std::exchange(ledger_away_, true)) log_warning("the ledger is read anew: " + cause);
        leader_.on_ledger_failed(Clock::now());
      });
    } catch (...) {
      control_.post([error = std::current_exception()] { std::rethrow_exception(error); });
    }
  });
}

void Leadership::on_read(ClusterRecord record, Registry::Version version) {
  ledger_away_ = false;
  if (record.builds.current != membership_.self().build) {
    amended_ = false;
    patience_ends_ = Clock::now() + kListingPatience;
  } else if (!amended_ && !record.ends(membership_.self().id)) {
    try {
      // The coordinator before may have found a partition that this process has yet to see.
      if (!sources_list(job_, record.entry.progress.partitions.to_vector()) &&
          Clock::now() < patience_ends_) {
        return leader_.on_ledger_failed(Clock::now());
      }
      LedgerEntry entry = record.entry;
      reconcile_sources(job_, entry);
      leader_.set_diversions(ordered_skips(job_.options, entry.progress));
      record.entry = std::move(entry);
    } catch (...) {
      leader_.fail(current_fatal_failure(), Clock::now());
    }
  }
  leader_.on_read(std::move(record), version);
}

}  // namespace tine::detail
