#include "child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "tine/detail/log.hpp"

namespace tine::storm {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kKeptErrorBytes = 2048;
constexpr std::size_t kReadBytes = std::size_t{16} << 10;

}  // namespace

Child::Child(const Shell& shell, std::string title) : title_(std::move(title)) {
  std::tie(its_input_, input_) = detail::make_pipe();
  fcntl(input_.number(), F_SETFL, O_NONBLOCK);
  Descriptor its_output;
  std::tie(output_, its_output) = detail::make_pipe();

  std::promise<void> started;
  std::future<void> outcome = started.get_future();
  keeper_ = std::thread(&Child::keep, this, std::cref(shell), its_input_.number(),
                        std::move(its_output), std::move(started));
  try {
    outcome.get();
  } catch (...) {
    keeper_.join();
    throw;
  }
}

Child::~Child() {
  if (keeper_.joinable()) end(1s);
}

void Child::keep(const Shell& shell, int input, Descriptor output, std::promise<void> started) {
  Descriptor errors;
  try {
    Descriptor its_errors;
    std::tie(errors, its_errors) = detail::make_pipe();
    process_.emplace(detail::ChildSetup{.command = shell.command,
                                        .directory = shell.directory,
                                        .standard = {input, output.number(), its_errors.number()},
                                        .as_in_a_shell = true});
    output = {};
  } catch (...) {
    return started.set_exception(std::current_exception());
  }
  started.set_value();
  relay(errors.number());
  ended_.wait(false);
}

void Child::relay(int errors) {
  std::string line;
  const auto log_line = [&] {
    if (!line.empty()) detail::log_info(fmt::format("{}, on stderr: {}", title_, line));
    line.clear();
  };
  std::array<char, kKeptErrorBytes> bytes{};
  // Something that left the child's group may hold the pipe open for ever.
  for (int reads_left = 64; reads_left > 0; reads_left -= ended_ ? 1 : 0) {
    const bool last_look = ended_;
    pollfd readable{errors, POLLIN, 0};
    if (poll(&readable, 1, last_look ? 0 : 200) <= 0) {
      if (last_look) break;
      continue;
    }
    const ssize_t size = ::read(errors, bytes.data(), bytes.size());
    if (size <= 0) break;
    const std::string_view text(bytes.data(), static_cast<std::size_t>(size));
    for (const char letter : text) {
      if (letter != '\n') line += letter;
      if (letter == '\n' || line.size() >= kKeptErrorBytes) log_line();
    }
    last_errors_ += text;
    last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), kKeptErrorBytes));
  }
  log_line();
}

std::string Child::end(Duration grace) {
  input_ = {};
  const bool exited = process_->ends_within(grace);
  process_->kill();
  ended_ = true;
  ended_.notify_one();
  keeper_.join();

  last_errors_.erase(last_errors_.find_last_not_of('\n') + 1);
  return fmt::format(
      "Process {} {}. {}{}", process_->id().pid, exited ? process_->ending() : "was killed",
      last_errors_.empty() ? "Its stderr is empty" : "Its stderr ends:\n", last_errors_);
}

void Child::send(std::string_view message) {
  unsent_ += message;
  unsent_ += "\nend\n";
}

std::optional<std::string_view> Child::receive(Clock::time_point deadline, int wake) {
  if (const auto message = received_.next()) return message;

  std::array<pollfd, 3> waits{{{output_.number(), POLLIN, 0},
                               {unsent_.empty() ? -1 : input_.number(), POLLOUT, 0},
                               {wake, POLLIN, 0}}};
  const Duration left = std::chrono::ceil<Duration>(deadline - Clock::now());
  poll(waits.data(), waits.size(), static_cast<int>(std::clamp<Duration>(left, 0s, 1s).count()));
  if (waits[1].revents != 0) {
    const ssize_t written = write(input_.number(), unsent_.data(), unsent_.size());
    if (written > 0) unsent_.erase(0, static_cast<std::size_t>(written));
  }
  if (waits[0].revents == 0) return std::nullopt;
  std::array<char, kReadBytes> bytes;
  const ssize_t size = ::read(output_.number(), bytes.data(), bytes.size());
  if (size == 0) throw Closed("it closed its stdout");
  if (size > 0) received_.append({bytes.data(), static_cast<std::size_t>(size)});
  return received_.next();
}

}  // namespace tine::storm
