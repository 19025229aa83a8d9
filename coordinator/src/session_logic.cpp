#include "tine/detail/session_logic.hpp"

#include <algorithm>

namespace tine::detail {

void SessionLogic::tell_leader(ToLeader message) {
  if (is_in_force()) send(record().coordinator, std::move(message));
}

bool SessionLogic::on_members(std::vector<Candidate> members) {
  if (std::ranges::count(members, id_, &Candidate::id) == 0) return false;
  if (std::ranges::find(members, build_, &Candidate::build)->id != id_) return true;
  if (leader() == nullptr) lead();
  leader()->on_members(std::move(members));
  return true;
}

void SessionLogic::on_message(MemberId from, ToLeader message, Leader::Instant now) {
  if (!end_ && leader() != nullptr) leader()->on_message(from, std::move(message), now);
}

void SessionLogic::on_message(ToMember message) {
  if (end_) return;
  member_.on_message(std::move(message));
  advance_member();
}

void SessionLogic::remind() {
  member_.remind();
  reported_.reset();
  if (worker() != nullptr) worker()->remind();
}

void SessionLogic::advance() {
  for (bool busy = true; busy && !end_;) {
    busy = worker() != nullptr && worker()->advance();
    busy |= advance_member();
    busy |= leader() != nullptr && advance_leader();
  }
  report_delivery();
}

void SessionLogic::report_delivery() {
  const LedgerEntry& entry = record().entry;
  if (!record().handing_over || reported_ == entry.epoch || worker() == nullptr ||
      !worker()->has_delivered(entry.txid)) {
    return;
  }
  reported_ = entry.epoch;
  tell_leader(Delivered{entry.epoch});
}

bool SessionLogic::advance_member() {
  auto commands = member_.advance();
  for (auto& command : commands) std::visit([&](auto& one) { obey(one); }, command);
  return !commands.empty();
}

void SessionLogic::obey(Member::Tell& command) {
  if (std::holds_alternative<Reset>(command.message)) reseat();
  worker()->on_message(std::move(command.message));
  worker()->advance();
}

}  // namespace tine::detail
