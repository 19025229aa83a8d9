#include "process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

namespace tine::test {

Words operator+(Words first, const Words& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

void append_file(const std::filesystem::path& path, const std::string& text) {
  std::ofstream(path, std::ios::binary | std::ios::app) << text;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

Process::Process(Words command, const std::function<void()>& prepare) {
  if (command.at(0).find('/') == std::string::npos) command[0] = TINE_BIN_DIR "/" + command[0];
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  const std::string out = files_ / "out";
  const std::string err = files_ / "err";

  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(creat(out.c_str(), 0600), STDOUT_FILENO);
  dup2(creat(err.c_str(), 0600), STDERR_FILENO);
  if (prepare) prepare();
  closefrom(STDERR_FILENO + 1);
  execv(argv[0], argv.data());
  perror(argv[0]);
  _exit(127);
}

Process::~Process() {
  if (!running()) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::running() {
  int status = 0;
  if (!code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !code_;
}

void Process::signal(int number) {
  if (running()) kill(pid_, number);
}

Outcome Process::wait() {
  if (!eventually([&] { return !running(); })) throw std::runtime_error("it never ends:\n" + err());
  return {*code_, read_file(files_ / "out"), err()};
}

Outcome Process::end(int signal_number) {
  signal(signal_number);
  return wait();
}

std::string Process::err() const { return read_file(files_ / "err"); }

std::string Process::await(const std::string& text) {
  std::optional<std::string> rest;
  const auto found_or_ended = [&] {
    const bool ended = !running();
    const std::string log = err();
    const std::size_t at = log.find(text);
    const std::size_t line_end = log.find('\n', at);
    if (line_end != std::string::npos) rest = log.substr(0, line_end).substr(at + text.size());
    return rest || ended;
  };
  if (!eventually(found_or_ended) || !rest) {
    throw std::runtime_error("no \"" + text + "\" in:\n" + err());
  }
  return *rest;
}

bool Process::has_open(const std::filesystem::path& directory) const {
  std::error_code gone;
  const std::filesystem::path descriptors = "/proc/" + std::to_string(pid_) + "/fd";
  for (const auto& entry : std::filesystem::directory_iterator(descriptors, gone)) {
    if (read_symlink(entry.path(), gone).string().starts_with(directory.string())) return true;
  }
  return false;
}

std::uint64_t Process::peak_resident_bytes() const {
  const std::string status = read_file("/proc/" + std::to_string(pid_) + "/status");
  const std::string label = "VmHWM:";
  return std::stoull(status.substr(status.find(label)).substr(label.size())) << 10;
}

Outcome run(const Words& command) { return Process(command).wait(); }

std::string output_of(const Words& command) {
  Outcome outcome = run(command);
  if (outcome.code != 0) {
    throw std::runtime_error("exit code " + std::to_string(outcome.code) + ":\n" + outcome.err);
  }
  return std::move(outcome.out);
}

}  // namespace tine::test
