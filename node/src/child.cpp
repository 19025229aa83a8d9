#include "child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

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

namespace tine::node {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kCensusLife = 200ms;
constexpr std::string_view kLibraryPath = "LD_LIBRARY_PATH=";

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
  ::killpg(leader, SIGKILL);
  for_each_process([&](int pid, const Stat& stat) {
    if (stat.alive && stat.session == leader) ::kill(pid, SIGKILL);
  });
}

const std::string& boot_id() {
  static const std::string id = first_line("/proc/sys/kernel/random/boot_id");
  return id;
}

std::vector<std::string> environment_for(const fs::path& libraries) {
  std::vector<std::string> variables;
  std::string inherited;
  const bool adds = fs::is_directory(libraries);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (adds && variable.starts_with(kLibraryPath)) {
      inherited = variable.substr(kLibraryPath.size());
    } else {
      variables.emplace_back(variable);
    }
  }
  if (adds) {
    variables.push_back(fmt::format("{}{}{}{}", kLibraryPath, libraries.string(),
                                    inherited.empty() ? "" : ":", inherited));
  }
  return variables;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

int spawn(const Program& program) {
  std::vector<std::string> variables = environment_for(program.directory / "lib");
  variables.insert(variables.begin(), program.environment.begin(), program.environment.end());
  const std::vector<char*> argv = pointers_to(program.command);
  const std::vector<char*> envp = pointers_to(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, program.log.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0666);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawn_file_actions_addchdir_np(&actions, program.directory.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  int error = 0;
  // Another thread's child may briefly hold the descriptor through which the file was written.
  for (int tries = 0; tries < 100; ++tries) {
    error = posix_spawn(&pid, argv[0], &actions, &attributes, argv.data(), envp.data());
    if (error != ETXTBSY) break;
    std::this_thread::sleep_for(20ms);
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return pid;
  throw Error(fmt::format("cannot run {}: {}", argv[0], std::generic_category().message(error)));
}

}  // namespace

Child::Child(const Program& program) : own_(true) {
  const int pid = spawn(program);
  id_ = {pid, stat_of(std::to_string(pid)).start_ticks, boot_id()};
}

Child::Child(ProcessId id) : id_(std::move(id)) {}

bool Child::running() {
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
  if (own_ || seen_running_) kill_session(id_.pid);
  if (int status = 0; own_ && waitpid(id_.pid, &status, 0) == id_.pid) status_ = status;
  ended_ = true;
  return false;
}

std::string Child::ending() const {
  if (!excess_.empty()) return excess_;
  if (!status_) return "ended";
  if (WIFEXITED(*status_)) return fmt::format("exited with code {}", WEXITSTATUS(*status_));
  const char* const name = sigabbrev_np(WTERMSIG(*status_));
  return name != nullptr ? fmt::format("was ended by SIG{}", name) : "was ended by a signal";
}

std::uint64_t Child::resident_bytes() const {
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

void Child::enforce(std::uint64_t limit) {
  const std::uint64_t resident = resident_bytes();
  if (resident <= limit || !running()) return;
  excess_ = fmt::format(
      "was killed, since its resident memory of {}M passed its limit of {}M (--memory-limit)",
      resident >> 20, limit >> 20);
  kill();
}

void Child::signal(int number) {
  if (running()) ::killpg(id_.pid, number);
}

void Child::kill() {
  signal(SIGKILL);
  while (running()) std::this_thread::sleep_for(5ms);
}

}  // namespace tine::node
