#include "child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "tine/detail/log.hpp"

namespace tine::storm {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kKeptErrorBytes = 2048;
constexpr std::size_t kReadBytes = std::size_t{16} << 10;
constexpr int kCannotRun = 127;

[[noreturn]] void throw_errno() {
  throw Error(fmt::format("cannot start a child process: {}", strerrordesc_np(errno)));
}

/// Its end to read, and its end to write.
std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno();
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// In a process that has just been forked from one with threads, so it may not allocate.
[[noreturn]] void become(const Shell& shell, char* const* argv, pid_t parent,
                         const std::array<int, 3>& standard) {
  // In a group of its own, it is spared the Ctrl-C that asks the job for an orderly stop.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kCannotRun);
  for (const int number : {SIGTERM, SIGINT, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
  for (int number = 0; number < 3; ++number) dup2(standard[number], number);
  closefrom(3);
  const bool moved = shell.directory.empty() || chdir(shell.directory.c_str()) == 0;
  if (moved) execvp(argv[0], argv);
  for (const char* words :
       {moved ? "cannot run " : "cannot enter ", moved ? argv[0] : shell.directory.c_str(), ": ",
        strerrordesc_np(errno), "\n"}) {
    if (write(STDERR_FILENO, words, std::strlen(words)) < 0) break;
  }
  _exit(kCannotRun);
}

/// It stays a zombie, so that no other process can take its id before its group is killed.
bool exits_within(pid_t pid, Duration grace) {
  for (const auto deadline = Clock::now() + grace;; std::this_thread::sleep_for(2ms)) {
    siginfo_t exit{};
    if (waitid(P_PID, pid, &exit, WEXITED | WNOHANG | WNOWAIT) != 0 || exit.si_pid != 0)
      return true;
    if (Clock::now() >= deadline) return false;
  }
}

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0) throw_errno();
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Child::Child(const Shell& shell, std::string title) : title_(std::move(title)) {
  std::tie(its_input_, input_) = make_pipe();
  fcntl(input_.number(), F_SETFL, O_NONBLOCK);
  Descriptor its_output;
  std::tie(output_, its_output) = make_pipe();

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
    std::tie(errors, its_errors) = make_pipe();
    std::vector<char*> argv;
    for (const std::string& word : shell.command) argv.push_back(const_cast<char*>(word.c_str()));
    argv.push_back(nullptr);
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid < 0) throw_errno();
    if (pid == 0) become(shell, argv.data(), parent, {input, output.number(), its_errors.number()});
    pid_ = pid;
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
  const bool exited = exits_within(pid_, grace);
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  ended_ = true;
  ended_.notify_one();
  keeper_.join();

  const std::string how = !exited ? "was killed"
                          : WIFEXITED(status)
                              ? fmt::format("exited with code {}", WEXITSTATUS(status))
                              : fmt::format("died of signal {}", WTERMSIG(status));
  last_errors_.erase(last_errors_.find_last_not_of('\n') + 1);
  return fmt::format("Process {} {}. {}{}", pid_, how,
                     last_errors_.empty() ? "Its stderr is empty" : "Its stderr ends:\n",
                     last_errors_);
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
