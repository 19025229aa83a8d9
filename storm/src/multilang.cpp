#include "multilang.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tine/detail/log.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/metrics.hpp"

namespace tine::storm {
namespace {

using namespace std::chrono_literals;
using Map = Value::Map;

constexpr Duration kLeastTimeToStart = 20s;
constexpr Duration kFirstBackOff = 50ms;
constexpr Duration kMaxBackOff = 5s;
/// A child that lived so long was not part of a crash loop.
constexpr Duration kHealthyLife = 10s;
// Storm's log levels.
constexpr std::int64_t kWarn = 3;
constexpr std::int64_t kError = 4;

Value list_of(const Fields& fields) { return Values(fields.begin(), fields.end()); }

Value seconds(Duration time) {
  return time % 1s == 0s ? Value(time / 1s) : Value(static_cast<double>(time.count()) / 1000);
}

Value grouping_of(const Subscription& input) {
  Map grouping{{"type", kGroupingNames[static_cast<std::size_t>(input.grouping)]}};
  if (!input.fields.empty()) grouping["fields"] = list_of(input.fields);
  return grouping;
}

Value object_of(const std::map<std::string, Map>& nested) {
  return Map(nested.begin(), nested.end());
}

Value context_of(const GraphTask& task) {
  const Graph& graph = task.graph();
  Map components;
  for (const Component& component : graph.components) {
    for (const TaskId id : task.tasks_of(component.name)) {
      components[std::to_string(id)] = component.name;
    }
  }
  Values streams;
  Map output_fields;
  std::map<std::string, Map> targets;
  for (const auto& [name, index] : task.declared().streams) {
    streams.emplace_back(name);
    output_fields[name] = list_of(graph.streams[index].shape->fields);
    for (const Subscription* reader : graph.streams[index].readers) {
      targets[name][reader->bolt->name] = grouping_of(*reader);
    }
  }
  std::map<std::string, Map> input_fields;
  std::map<std::string, Map> groupings;
  for (const Subscription& input : task.declared().inputs) {
    const auto& [component, stream] = input.from;
    input_fields[component][stream] = list_of(graph.fields(input.from));
    groupings[component][stream] = grouping_of(input);
  }
  return Map{{"taskid", task.id()},
             {"componentid", task.component()},
             {"task->component", components},
             {"streams", streams},
             {"stream->outputfields", output_fields},
             {"stream->target->grouping", object_of(targets)},
             {"source->stream->fields", object_of(input_fields)},
             {"source->stream->grouping", object_of(groupings)}};
}

Value conf_of(const GraphTask& task) {
  const Component& own = task.declared();
  Map conf = task.config();
  conf["topology.name"] = task.graph().plan->job;
  conf[kMaxPendingKey] = own.max_pending;
  conf[kMessageTimeoutKey] = seconds(own.message_timeout);
  conf[kSubprocessTimeoutKey] = seconds(own.subprocess_timeout);
  if (own.tick) conf[kTickKey] = seconds(*own.tick);
  return conf;
}

}  // namespace

const Value& Command::member(std::string_view name) const {
  static const Value missing;
  const auto found = message_.as_map().find(name);
  return found == message_.as_map().end() ? missing : found->second;
}

const Value& Command::needed(std::string_view name) const {
  if (member(name).is_null()) throw Error(fmt::format("it sent a message with no \"{}\"", name));
  return member(name);
}

To Command::to() const {
  To to;
  if (!member("stream").is_null()) to.stream = member("stream").as_string();
  if (!member("task").is_null()) {
    to.task = static_cast<TaskId>(
        std::clamp<std::int64_t>(member("task").as_int(), -1, std::numeric_limits<TaskId>::max()));
  }
  return to;
}

void Multilang::start() {
  started_at_ = Clock::now();
  std::string directory = std::filesystem::temp_directory_path() / "tine-pids-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) {
    throw Error(fmt::format("cannot create {}: {}", directory, strerrordesc_np(errno)));
  }
  pid_directory_ = directory;
  child_.emplace(*task_.declared().shell, task_.title());
  send(Value(Map{{"conf", conf_of(task_)}, {"context", context_of(task_)}, {"pidDir", directory}})
           .json());
}

void Multilang::stop() {
  child_.reset();
  greeted_ = ready_ = last_was_error_ = false;
  last_error_.clear();
  silent_since_.reset();
  remove_pid_directory();
}

void Multilang::remove_pid_directory() {
  std::error_code ignored;
  if (!pid_directory_.empty()) remove_all(std::exchange(pid_directory_, {}), ignored);
}

void Multilang::ask(std::string_view message) {
  send(message);
  silent_since_ = Clock::now();
}

void Multilang::answer(const Command& emit, const std::vector<TaskId>& targets) {
  if (emit.member("task").is_null() && emit.member("need_task_ids") != Value(false)) {
    send(fmt::format("[{}]", fmt::join(targets, ",")));
  }
  // The emit may have had to wait for a batch.
  if (silent_since_) silent_since_ = Clock::now();
}

std::optional<Command> Multilang::receive(Clock::time_point deadline, int wake) {
  const Duration timeout =
      std::max(task_.declared().subprocess_timeout, ready_ ? Duration(0) : kLeastTimeToStart);
  if (silent_since_) deadline = std::min(deadline, *silent_since_ + timeout);
  const std::optional<std::string_view> text = child_->receive(deadline, wake);
  if (!text) {
    if (!silent_since_ || Clock::now() < *silent_since_ + timeout) return std::nullopt;
    throw Hung(fmt::format("it hung: it said nothing for {}", detail::duration_text(timeout)));
  }
  if (silent_since_) silent_since_ = Clock::now();

  Command command(Value::parse(*text));
  if (!std::exchange(greeted_, true)) {
    command.needed("pid");
    return std::nullopt;
  }
  follows_error_ = std::exchange(last_was_error_, command.name() == "error");
  if (take_report(command)) return std::nullopt;
  if (command.name() == "sync") {
    // It has left its id there by now, and a job that is killed could not clean up later.
    remove_pid_directory();
    ready_ = true;
    silent_since_.reset();
    tries_left_.reset();
  }
  return command;
}

bool Multilang::take_report(const Command& command) {
  const std::string& name = command.name();
  if (name == "metrics") {
    try {
      Gauge(task_.component() + "." + command.needed("name").as_string())
          .set(command.needed("params").as_double());
    } catch (const Error& error) {
      if (!std::exchange(warned_of_metric_, true)) {
        detail::log_warning(
            fmt::format("{}: a metric is left out: {}", task_.title(), error.what()));
      }
    }
    return true;
  }
  if (name != "log" && name != "error") return false;
  const Value& message = command.member("msg");
  const auto* const text = std::get_if<std::string>(&message.variant());
  const std::string line = task_.title() + ": " + (text != nullptr ? *text : message.json());
  if (name == "error") {
    ++errors_;
    last_error_ = text != nullptr ? text->substr(0, text->find_last_not_of('\n') + 1) : "";
    last_error_.erase(0, last_error_.rfind('\n') + 1);
  }
  if (name == "error" || command.member("level") == Value(kError)) {
    detail::log_error(line);
  } else if (command.member("level") == Value(kWarn)) {
    detail::log_warning(line);
  } else {
    detail::log_info(line);
  }
  return true;
}

void Multilang::restart_later(const std::exception& fault) {
  const bool closed = dynamic_cast<const Child::Closed*>(&fault) != nullptr;
  std::string report = fault.what();
  if (!last_error_.empty()) report += ", after the error " + detail::excerpt(last_error_);
  if (child_) report += ". " + child_->end(closed ? 1s : 0s);
  stop();

  if (tries_left_ && --*tries_left_ <= 0) {
    throw Error(fmt::format("its command, {}, does not start: {}",
                            task_.declared().shell->command.front(), report));
  }
  if (Clock::now() - started_at_ >= kHealthyLife) back_off_ = 0s;
  back_off_ = std::clamp(2 * back_off_, kFirstBackOff, kMaxBackOff);
  restart_at_ = Clock::now() + back_off_;
  detail::log_warning(
      fmt::format("{} restarts in {} ms: {}", task_.title(), back_off_.count(), report));
}

}  // namespace tine::storm
