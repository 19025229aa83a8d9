#include "shell_spout.hpp"

#include <fmt/core.h>

namespace tine::storm {
namespace {

/// All that one command emits is held in memory.
constexpr std::size_t kMaxEmits = 1'000'000;

}  // namespace

void ShellSpout::activate() { tell(R"({"command":"activate"})"); }
void ShellSpout::deactivate() { tell(R"({"command":"deactivate"})"); }

void ShellSpout::next_tuple(SpoutCollector& /*out*/) {
  if (!child_.running() && Clock::now() >= child_.restart_at()) {
    ++life_;
    try {
      child_.start();
    } catch (const Error& fault) {
      child_.restart_later(fault);
    }
    activate();
  }
  const std::uint64_t errors = child_.errors();
  tell(R"({"command":"next"})");
  answered_ = child_.running() && child_.errors() == errors;
}

void ShellSpout::tell_of(std::string_view outcome, const Value& message_id) {
  const Values& parts = message_id.as_list();
  if (parts[0].as_int() != life_) return;
  tell(fmt::format(R"({{"command":"{}","id":{}}})", outcome, parts[1].json()));
}

void ShellSpout::tell(std::string_view command) {
  if (!child_.running()) return;
  try {
    child_.ask(command);
    for (std::size_t emits = 0; child_.owes_sync();) {
      const std::optional<Command> reply = child_.receive(Clock::time_point::max());
      if (!reply || reply->name() == "sync") continue;
      if (reply->name() != "emit") {
        throw Error(fmt::format("a spout cannot send the command \"{}\"", reply->name()));
      }
      if (++emits > kMaxEmits) {
        throw Error(fmt::format("it emitted over {} tuples without a sync", kMaxEmits));
      }
      emit(*reply);
    }
  } catch (const Error& fault) {
    child_.restart_later(fault);
  }
}

void ShellSpout::emit(const Command& command) {
  const Value& id = command.member("id");
  Value tracked = id.is_null() ? Value() : Value(Values{life_, id});
  child_.answer(command, out_.emit(command.values(), std::move(tracked), command.to()));
}

}  // namespace tine::storm
