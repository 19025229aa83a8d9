#include "tine/detail/child_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kCensusLife = 200ms;
constexpr int kCannotRun = 127;

struct Stat {
  bool alive = false;
  /// It also holds the children that have a process group of their own, as shell components do.
  int session = 0;
  std::uint64_t start_ticks = 0;
  std::uint64_t resident_pages = 0;
};

std::string first_line(const fs::path& file, char end = '\n') {
  std::ifstream in(file);
  std::string line;
  std::getline(in, line, end);
  return line;
}

/// The fields are numbered as in proc(5). The second is a name, which may hold anything.
Stat stat_of(const std::string& pid) {
  const std::string text = first_line("/proc/" + pid + "/stat", '\0');
  std::istringstream rest(text.substr(text.rfind(')') + 1));
  const std::vector<std::string> words(std::istream_iterator<std::string>(rest), {});
  const auto field = [&](std::size_t number) { return words[number - 3]; };
  if (words.size() < 24) return {};
  return {field(3) != "Z" && field(3) != "X", std::stoi(field(6)), std::stoull(field(22)),
          std::stoull(field(24))};
}

void for_each_process(const std::function<void(int pid, const Stat&)>& visit) {
  std::error_code error;
  for (fs::directory_iterator at("/proc", error), end; at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    if (std::isdigit(name.front()) != 0) visit(std::stoi(name), stat_of(name));
  }
}

void kill_session(int leader) {
  for_each_process([&](int pid, const Stat& stat) {
    if (stat.alive && stat.session == leader) ::kill(pid, SIGKILL);
  });
}

const std::string& boot_id() {
  static const std::string id = first_line("/proc/sys/kernel/random/boot_id");
  return id;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

struct Misstart {
  bool has_moved = false;
  int error = 0;
};

/// In a process that has just been forked from one with threads, so it may not allocate. It writes
/// a Misstart to `report` unless it becomes the program.
[[noreturn]] void become(const ChildSetup& setup, char* const* argv, char* const* envp,
                         pid_t parent, int report) {
  if (setup.is_detached) {
    setsid();
  } else {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kCannotRun);
  }
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int number = 0; number < 3; ++number) dup2(setup.standard[number], number);
  dup2(report, 3);
  fcntl(3, F_SETFD, FD_CLOEXEC);
  closefrom(4);
  Misstart misstart{setup.directory.empty() || chdir(setup.directory.c_str()) == 0};
  // Another thread's child may briefly hold the descriptor through which the file was written.
  for (int tries = 0; misstart.has_moved && tries < 100; ++tries) {
    (setup.as_in_a_shell ? execvpe : execve)(argv[0], argv, envp);
    if (errno != ETXTBSY) break;
    poll(nullptr, 0, 20);
  }
  misstart.error = errno;
  _exit(write(3, &misstart, sizeof misstart) < 0 ? 1 : kCannotRun);
}

[[noreturn]] void throw_errno() {
  throw Error(fmt::format("cannot start a child process: {}", strerrordesc_np(errno)));
}

int spawn(const ChildSetup& setup) {
  std::vector<std::string> variables = setup.environment;
  for (char** own = environ; *own != nullptr; ++own) {
    const std::string_view name(*own, std::strcspn(*own, "=") + 1);
    const auto replaces = [&](const std::string& given) { return given.starts_with(name); };
    if (std::ranges::none_of(setup.environment, replaces)) variables.emplace_back(*own);
  }
  const std::vector<char*> argv = pointers_to(setup.command);
  const std::vector<char*> envp = pointers_to(variables);
  auto [reports, report] = make_pipe();
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) throw_errno();
  if (pid == 0) become(setup, argv.data(), envp.data(), parent, report.number());
  report = {};
  Misstart misstart;
  if (TEMP_FAILURE_RETRY(read(reports.number(), &misstart, sizeof misstart)) <= 0) return pid;
  TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  throw Error(fmt::format("cannot {} {}: {}", misstart.has_moved ? "run" : "enter",
                          misstart.has_moved ? argv[0] : setup.directory.c_str(),
                          strerrordesc_np(misstart.error)));
}

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0) throw_errno();
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void allow_all_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno();
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

ChildProcess::ChildProcess(const ChildSetup& setup) : is_detached_(setup.is_detached), own_(true) {
  const int pid = spawn(setup);
  id_ = {pid, stat_of(std::to_string(pid)).start_ticks, boot_id()};
}

bool ChildProcess::running() {
  if (ended_) return false;
  if (own_) {
    // It stays a zombie for now, so that its id cannot go to another group.
    siginfo_t info{};
    if (waitid(P_PID, id_t(id_.pid), &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0) {
      return true;
    }
  } else if (const Stat stat = stat_of(std::to_string(id_.pid));
             stat.alive && stat.start_ticks == id_.start_ticks && id_.boot == boot_id()) {
    return seen_running_ = true;
  }
  if (own_ || seen_running_) {
    ::killpg(id_.pid, SIGKILL);
    if (is_detached_) kill_session(id_.pid);
  }
  if (int status = 0; own_ && TEMP_FAILURE_RETRY(waitpid(id_.pid, &status, 0)) == id_.pid)
    status_ = status;
  ended_ = true;
  return false;
}

bool ChildProcess::ends_within(Duration time) {
  for (const auto deadline = Clock::now() + time; running(); std::this_thread::sleep_for(2ms)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

std::string ChildProcess::ending() const {
  if (!status_) return "ended";
  if (WIFEXITED(*status_)) return fmt::format("exited with code {}", WEXITSTATUS(*status_));
  const char* const name = sigabbrev_np(WTERMSIG(*status_));
  return name != nullptr ? fmt::format("was ended by SIG{}", name) : "was ended by a signal";
}

std::uint64_t ChildProcess::resident_bytes() const {
  // One pass over /proc serves every child.
  static std::mutex mutex;
  static std::map<int, std::uint64_t> pages;
  static Clock::time_point taken;
  const std::lock_guard lock(mutex);
  if (Clock::now() - taken > kCensusLife) {
    pages.clear();
    for_each_process([](int, const Stat& stat) { pages[stat.session] += stat.resident_pages; });
    taken = Clock::now();
  }
  return pages[id_.pid] * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

void ChildProcess::signal(int number) {
  if (running()) ::killpg(id_.pid, number);
}

void ChildProcess::kill() {
  signal(SIGKILL);
  if (running()) ::kill(id_.pid, SIGKILL);  // It may have left its group.
  while (!ends_within(1s)) {
  }
}

}  // namespace tine::detail
