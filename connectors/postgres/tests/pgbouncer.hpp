#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <optional>

#include "loopback.hpp"
#include "postgres_testing.hpp"
#include "scratch.hpp"
#include "tine/detail/child_process.hpp"
#include "tine/error.hpp"

namespace tine::test {

/// A real PgBouncer before the shared server.
class PgBouncer {
 public:
  explicit PgBouncer(int sessions, const std::string& mode = "transaction")
      : port_(Listener().port()) {
    std::ofstream(home_ / "users") << "\"tine\" \"\"\n";
    std::ofstream(home_ / "pgbouncer.ini") << fmt::format(
        "[databases]\npostgres = host=127.0.0.1 port={}\n"
        "[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n"
        "auth_type = trust\nauth_file = users\npool_mode = {}\ndefault_pool_size = {}\n",
        shared_postgres_port(), port_, mode, sessions);
    std::filesystem::permissions(home_.path(), std::filesystem::perms(0755));

    const detail::Descriptor log(open((home_ / "log").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    // scripts/test unpacks it beside the build's programs.
    std::vector<std::string> command{"/bin/sh", "-c", R"(PATH=$0:$PATH; exec pgbouncer "$@")",
                                     TINE_BIN_DIR, "pgbouncer.ini"};
    // It refuses to run as root.
    if (geteuid() == 0) command.emplace_back("--user=nobody");
    process_.emplace(detail::ChildSetup{.command = command,
                                        .directory = home_.path(),
                                        .standard = {log.number(), log.number(), log.number()}});
    const bool settled = eventually(
        [&] { return !process_->running() || logged().find("process up") != std::string::npos; });
    if (settled && process_->running()) return;
    process_->kill();
    throw Error("PgBouncer, which scripts/test provides, did not start: " + logged());
  }
  ~PgBouncer() { process_->kill(); }

  int port() const { return port_; }

 private:
  std::string logged() const {
    std::ifstream in(home_ / "log");
    return {std::istreambuf_iterator<char>(in), {}};
  }

  Scratch home_;
  int port_;
  std::optional<detail::ChildProcess> process_;
};

}  // namespace tine::test
