#include "child.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef TINE_MIMALLOC
#include <mimalloc.h>
#endif

#include <csignal>
#include <fstream>
#include <optional>
#include <sstream>
#include <utility>

namespace tine::bench {
namespace {

/// The rest of the first whole line that has `label`.
std::optional<std::string> after(const std::string& label, const std::string& text) {
  const std::size_t at = text.find(label);
  const std::size_t end = text.find('\n', at);
  if (end == std::string::npos) return std::nullopt;
  return text.substr(0, end).substr(at + label.size());
}

bool has_ended(pid_t pid) {
  siginfo_t ended{};
  waitid(P_PID, static_cast<id_t>(pid), &ended, WEXITED | WNOHANG | WNOWAIT);
  return ended.si_pid != 0;
}

double in_seconds(timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

Child::Child(Words command) : name_(command.at(0)) {
  command[0] = TINE_BIN_DIR "/" + name_;
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  const std::string out = stdout_path();
  const std::string err = files_ / "err";

  // Linux counts what is resident here at the fork into the child's peak.
#ifdef TINE_MIMALLOC
  mi_collect(true);
#else
  malloc_trim(0);
#endif
  launched_ = Clock::now();
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(creat(out.c_str(), 0600), STDOUT_FILENO);
  dup2(creat(err.c_str(), 0600), STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execv(argv[0], argv.data());
  perror(argv[0]);
  _exit(127);
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Usage Child::wait() {
  int status = 0;
  rusage usage{};
  if (wait4(std::exchange(pid_, 0), &status, 0, &usage) < 0 || status != 0) fail();
  return {seconds(Clock::now() - launched_),
          in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime), usage.ru_maxrss / 1024.0};
}

std::string Child::await_line(const std::string& label) {
  std::optional<std::string> rest;
  const auto found_or_ended = [&] {
    const bool ended = has_ended(pid_);
    rest = after(label, read_file(files_ / "err"));
    return rest || ended;
  };
  if (!test::eventually(found_or_ended, std::chrono::minutes(10)) || !rest) fail();
  return *rest;
}

void Child::check_running() const {
  if (has_ended(pid_)) fail();
}

double Child::cpu_seconds() const {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &time) != 0) fail();
  return time.tv_sec + time.tv_nsec / 1e9;
}

double Child::bytes_written_to_disk() const {
  const std::string path = "/proc/" + std::to_string(pid_) + "/io";
  const auto bytes = after("write_bytes: ", read_file(path));
  if (!bytes) throw std::runtime_error("this kernel does not count disk writes in " + path);
  return std::stod(*bytes);
}

void Child::fail() const {
  throw std::runtime_error(name_ + " failed:\n" + read_file(files_ / "err"));
}

}  // namespace tine::bench
