#include "keeper.hpp"

#include <csignal>

#include "process_log.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/quantity.hpp"

namespace tine::node {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using enum ProcessState;

constexpr Duration kKeeperTick = 100ms;
constexpr Duration kFirstDelay = 500ms;
constexpr Duration kLongestDelay = 30s;
/// A process that lasts this long starts the back-off over.
constexpr auto kSettled = 1min;
constexpr auto kStopPatience = 15s;
/// Each change of a status is a write to ZooKeeper.
constexpr auto kMemoryReports = 5s;

}  // namespace

Keeper::Keeper(const Site& site, const std::string& job_id, std::uint32_t number,
               std::optional<JobRecord> job, Orders orders, std::function<void()> changed)
    : site_(site),
      job_(std::move(job)),
      directory_(site.directory_of(job_id, number)),
      changed_(std::move(changed)),
      status_{job_id, number, job_ ? job_->run : 0},
      stopping_(!job_),
      orders_(orders),
      thread_([this] { keep(); }) {}

Keeper::~Keeper() {
  stop();
  thread_.join();
}

ProcessStatus Keeper::status() const {
  const std::lock_guard lock(mutex_);
  ProcessStatus status = status_;
  if (stopping_) status.state = stopping;
  return status;
}

void Keeper::stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  told_.notify_all();
}

void Keeper::update(const std::function<void(ProcessStatus&)>& edit) {
  {
    const std::lock_guard lock(mutex_);
    edit(status_);
  }
  changed_();
}

bool Keeper::pause(Duration time) {
  std::unique_lock lock(mutex_);
  return !told_.wait_for(lock, time, [&] { return stopping_; });
}

void Keeper::keep() {
  adopt();
  for (Duration delay = 0ms; pause(delay);) {
    if (!child_ && !orders_.load().may_start) {
      delay = kKeeperTick;
      continue;
    }
    const auto began = Clock::now();
    std::string ending;
    std::string words;
    try {
      if (!child_) start();
      watch();
      if (child_->running()) break;
      ending = child_->outcome();
      if (child_->succeeded() && status().state != running) ending += ", and may not be a Tine job";
      words = last_words(log_, record_.offset);
    } catch (const std::exception& error) {
      ending = fmt::format("failed: {}", error.what());
      if (child_) child_->kill();
    }
    child_.reset();
    delay = Clock::now() - began > kSettled ? kFirstDelay
                                            : std::clamp(2 * delay, kFirstDelay, kLongestDelay);
    report(ending, words, delay);
  }
  end();
  stopped_ = true;
  changed_();
}

void Keeper::adopt() {
  try {
    if (!fs::exists(record_file_)) return;
    record_ = restored<Record>(read_file(record_file_), record_file_.string());
  } catch (const std::exception& error) {
    return detail::log_warning(error.what());
  }
  child_.emplace(record_.id);
  if (job_ && job_->run == record_.run && !record_.address.empty()) {
    return detail::log_info(
        fmt::format("process {} of {} is taken over", status().number, job_->name));
  }
  end();
  record_ = {};
}

void Keeper::start() {
  fs::create_directories(directory_);
  const Orders orders = orders_;
  const std::uint16_t port = port_.emplace(site_.options.listen->host).number();
  const Program program = prepare(site_, *job_, "run", orders, directory_, port);
  rotate_log(log_);
  const std::uint64_t logged = size_of(log_);
  child_.emplace(program);
  record_ = {child_->id(), job_->run, record_.restarts, logged,
             to_string(detail::Endpoint{site_.address.host, port})};
  replace_file(record_file_, stored(record_));
  update([&](ProcessStatus& status) { status.active = orders.active; });
}

void Keeper::watch() {
  update([&](ProcessStatus& status) {
    status.pid = static_cast<std::uint32_t>(record_.id.pid);
    status.restarts = record_.restarts;
  });
  const std::uint64_t limit = memory_limit_of(job_->release);
  for (auto next_report = Clock::now() + 1s; child_->running() && pause(kKeeperTick);) {
    child_->enforce(limit);
    if (Clock::now() >= next_report) {
      const std::uint64_t resident = child_->resident_bytes() >> 20 << 20;
      update([&](ProcessStatus& status) { status.resident_bytes = resident; });
      next_report = Clock::now() + kMemoryReports;
    }
    try {
      if (rotate_log(log_)) record_.offset = 0;
      talk();
    } catch (const std::exception&) {
      // It does not answer yet, or the disk is full. Neither is a reason to end it.
    }
  }
}

void Keeper::end() {
  if (child_) {
    child_->signal(SIGTERM);
    child_->ends_within(kStopPatience);
    child_->kill();
    child_.reset();
  }
  std::error_code ignored;
  fs::remove(record_file_, ignored);
}

void Keeper::talk() {
  const ProcessStatus known = status();
  if (known.state != running) {
    site_.connect(record_.address)->describe({.timeout = 500ms});
    update([&](ProcessStatus& status) {
      status.state = running;
      status.address = record_.address;
    });
  }
  if (const bool wanted = orders_.load().active; known.active != wanted) {
    // A call that fails may still take effect.
    update([](ProcessStatus& status) { status.active.reset(); });
    site_.connect(record_.address)->set_active(wanted, {.timeout = 1s});
    update([&](ProcessStatus& status) { status.active = wanted; });
  }
}

void Keeper::report(const std::string& ending, const std::string& words, Duration delay) {
  const std::string line =
      fmt::format("process {} of {} {}; it starts again in {}", status().number, job_->name, ending,
                  detail::duration_text(delay));
  detail::log_warning(line);
  try {
    append_file(log_, "tine node: " + line + "\n");
  } catch (const Error&) {
    // The node's own log has it.
  }
  ++record_.restarts;
  update([&](ProcessStatus& status) {
    status = {.job = status.job,
              .number = status.number,
              .run = status.run,
              .state = restarting,
              .restarts = record_.restarts,
              .failure = ending + words};
  });
}

}  // namespace tine::node
