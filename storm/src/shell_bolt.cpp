#include "shell_bolt.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <charconv>

#include "bolt_task.hpp"

namespace tine::storm {
namespace {

constexpr std::chrono::seconds kHeartbeatPeriod(1);
constexpr std::string_view kHeartbeat =
    R"({"id":"0","comp":"__system","stream":"__heartbeat","task":-1,"tuple":[]})";
/// What a child was sent is in doubt if it dies, so little more is sent than its pipe holds.
constexpr std::size_t kMaxUnsentBytes = 4096;

/// 0, which no tuple has, for what is not an id.
TupleId id_of(const Value& written) {
  const auto* const text = std::get_if<std::string>(&written.variant());
  if (text == nullptr) return static_cast<TupleId>(written.as_int());
  TupleId id = 0;
  std::from_chars(text->data(), text->data() + text->size(), id);
  return id;
}

}  // namespace

ShellBolt::ShellBolt(BoltTask& task)
    : task_(task),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      child_(task),
      thread_([this] { serve(); }) {}

ShellBolt::~ShellBolt() {
  stopping_ = true;
  wake();
  thread_.join();
}

void ShellBolt::wake() { eventfd_write(wake_.number(), 1); }

void ShellBolt::execute(const Tuple& input, Collector& /*out*/) {
  const TupleId id = detail::StormAccess::id(input);
  // The names of components and streams need no escapes.
  std::string json = fmt::format(R"({{"id":"{}","comp":"{}","stream":"{}","task":{},"tuple":)", id,
                                 input.component(), input.stream(), input.task());
  put_json(input.values(), json);
  json += '}';
  const std::lock_guard lock(mutex_);
  ticks_ += input.is_tick() ? 1 : 0;
  if (queue_.empty()) wake();
  queue_.push_back({id, std::move(json), input.is_tick()});
}

bool ShellBolt::has_read_all() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return started_ && queue_.empty() && sent_.empty();
}

bool ShellBolt::has_read_ticks() {
  const std::lock_guard lock(mutex_);
  return ticks_ == 0;
}

bool ShellBolt::has_read_tuples() {
  const std::lock_guard lock(mutex_);
  return queue_.size() + sent_.size() == ticks_;
}

void ShellBolt::drop_unsent() {
  const std::lock_guard lock(mutex_);
  queue_.clear();
  ticks_ = std::ranges::count_if(sent_, &Input::is_tick);
}

void ShellBolt::confirm() {
  {
    const std::lock_guard lock(mutex_);
    for (; before_heartbeat_ > 0; --before_heartbeat_, sent_.pop_front()) {
      read_ = sent_.front().id;
      ticks_ -= sent_.front().is_tick ? 1 : 0;
    }
    started_ = true;
  }
  task_.announce();
}

void ShellBolt::recover(bool hung) {
  constexpr std::string_view kCause = "lost its child process";
  task_.fail_through(read_, kCause);
  // A spout may give up on a tuple that keeps failing, so one that kills each child must not take
  // those behind it along. Seeking one that hangs would take a timeout for each try.
  const bool seeks_culprit = !hung && sent_.size() > 1;
  std::vector<Input> again;
  for (Input& input : sent_) {
    if (seeks_culprit && task_.may_repeat(input.id)) {
      again.push_back({.id = input.id, .json = std::move(input.json), .alone = true});
    } else {
      task_.fail(input.id, kCause);
    }
  }
  {
    const std::lock_guard lock(mutex_);
    queue_.insert(queue_.begin(), std::move_iterator(again.begin()),
                  std::move_iterator(again.end()));
    sent_.clear();
    before_heartbeat_ = 0;
    ticks_ = std::ranges::count_if(queue_, &Input::is_tick);
  }
  task_.announce();
}

void ShellBolt::serve() {
  pthread_setname_np(pthread_self(), "tine-shell");
  try {
    while (!stopping_) {
      if (const auto wait = child_.restart_at() - Clock::now(); wait.count() > 0) {
        std::this_thread::sleep_for(std::min<Clock::duration>(wait, Duration(10)));
        continue;
      }
      try {
        converse();
      } catch (const Error& fault) {
        child_.restart_later(fault);
        recover(dynamic_cast<const Multilang::Hung*>(&fault) != nullptr);
      }
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

void ShellBolt::converse() {
  child_.start();
  auto next_heartbeat = Clock::now();
  while (!stopping_) {
    send_input();
    const bool unasked = before_heartbeat_ == 0 && !sent_.empty();
    if (!child_.owes_sync() && (unasked || Clock::now() >= next_heartbeat)) {
      child_.ask(kHeartbeat);
      before_heartbeat_ = sent_.size();
      next_heartbeat = Clock::now() + kHeartbeatPeriod;
    }
    const auto deadline = child_.owes_sync() ? Clock::time_point::max() : next_heartbeat;
    if (const std::optional<Command> command = child_.receive(deadline, wake_.number())) {
      obey(*command);
    } else {
      eventfd_t ignored = 0;
      eventfd_read(wake_.number(), &ignored);
    }
  }
}

void ShellBolt::send_input() {
  // A child that dies as it starts takes no tuple with it.
  if (!child_.ready()) return;
  const std::lock_guard lock(mutex_);
  for (; !queue_.empty() && child_.unsent() < kMaxUnsentBytes; queue_.pop_front()) {
    if (!sent_.empty() && (sent_.back().alone || queue_.front().alone)) return;
    child_.send(queue_.front().json);
    sent_.push_back(std::move(queue_.front()));
  }
}

void ShellBolt::obey(const Command& command) {
  const std::string& name = command.name();
  if (name == "sync") {
    // pystorm follows each error with a sync that answers nothing. If this one did answer the
    // heartbeat, the next heartbeat will tell.
    if (!child_.follows_error()) confirm();
    return;
  }
  if (name == "ack") {
    if (task_.ack(id_of(command.needed("id")))) child_.forgive();
    return;
  }
  if (name == "fail") return task_.fail(id_of(command.needed("id")));
  if (name != "emit") throw Error(fmt::format("a bolt cannot send the command \"{}\"", name));

  std::vector<TupleId> anchors;
  if (const Value& given = command.member("anchors");
      std::holds_alternative<Values>(given.variant())) {
    for (const Value& anchor : given.as_list()) anchors.push_back(id_of(anchor));
  } else if (!given.is_null()) {
    anchors.push_back(id_of(given));
  }
  child_.answer(command, task_.emit_by_id(anchors, command.values(), command.to()));
}

}  // namespace tine::storm
