#pragma once

#include <csignal>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "scratch.hpp"

namespace tine::test {

/// Runs one of the project's scripts, and returns what it prints. Throws if it fails.
inline std::string run_script(const std::string& name, const std::string& arguments) {
  const std::string command = "'" TINE_SOURCE_DIR "/scripts/" + name + "' " + arguments;
  FILE* const pipe = popen(command.c_str(), "re");
  if (pipe == nullptr) throw std::runtime_error("cannot run " + command);
  std::string text;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) text += static_cast<char>(c);
  if (pclose(pipe) != 0) throw std::runtime_error(command + " failed");
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

/// Running servers of a test's own, from scripts/kafka or scripts/zookeeper. They are numbered from
/// 1, as Kafka's brokers are, and take seconds to start.
class ServerGroup {
 public:
  /// `flags` are the script's. `properties` are Kafka's, a NAME=VALUE to a line.
  ServerGroup(std::string script, int size, std::string flags = {},
              const std::string& properties = {})
      : script_(std::move(script)), size_(size), flags_(std::move(flags)) {
    if (!properties.empty()) {
      std::ofstream(home_ / "extra.properties") << properties << '\n';
      flags_ += " --properties '" + (home_ / "extra.properties").string() + "'";
    }
    const std::string count =
        (script_ == "kafka" ? " --brokers " : " --servers ") + std::to_string(size);
    address_ = run("start", home_.path(), flags_ + (size > 1 ? count : ""));
  }
  ServerGroup(const ServerGroup&) = delete;
  ~ServerGroup() {
    error_of([&] { run("stop", home_.path()); });
  }

  int size() const { return size_; }
  /// HOST:PORT[,HOST:PORT], which never changes.
  const std::string& address() const { return address_; }
  std::string address_of(int server) const {
    return "127.0.0.1:" + std::to_string(number_in(server, "port"));
  }
  std::filesystem::path directory(int server = 1) const {
    return size_ == 1 ? home_.path() : home_ / std::to_string(server);
  }

  /// In good order.
  void stop(int server = 1) const { run("stop", directory(server)); }
  /// Starts again with the same data.
  void start(int server = 1) const { run("start", directory(server), flags_); }
  void signal(int number, int server = 1) const {
    const int pid = number_in(server, "pid");
    if (pid <= 0 || kill(pid, number) != 0) throw std::runtime_error(script_ + " is not running");
    if (number == SIGKILL) stop(server);  // It waits until the process is gone.
  }

 private:
  std::string run(const std::string& action, const std::filesystem::path& directory,
                  const std::string& flags = {}) const {
    return run_script(script_, action + " '" + directory.string() + "' " + flags);
  }
  int number_in(int server, const std::string& file) const {
    int number = 0;
    std::ifstream(directory(server) / file) >> number;
    return number;
  }

  Scratch home_;
  std::string script_;
  int size_;
  std::string flags_;
  std::string address_;
};

}  // namespace tine::test
