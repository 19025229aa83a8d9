#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tine/detail/endpoint.hpp"
#include "tine/detail/query.hpp"
#include "tine/detail/tls.hpp"
#include "tine/node/node_options.hpp"

namespace tine::cli {

/// What `tine submit` and `tine upgrade` send.
struct LocalBundle {
  /// Empty if an upgrade keeps the job's files.
  std::filesystem::path executable;
  /// Files and directories, each of which goes beside the executable under its own name.
  std::vector<std::filesystem::path> files;
  /// Files that go into lib/.
  std::vector<std::filesystem::path> libraries;
  /// The words after --. Empty if there was no --.
  std::optional<std::vector<std::string>> arguments;
  std::uint64_t memory_limit = 0;
};

/// The name that a topology's file gives, or else that of the executable.
std::string default_name(const LocalBundle& bundle);

/// One run of `tine`, as its command line asks.
struct Command {
  enum class Verb {
    dump,
    query,
    call,
    sql,
    describe,
    status,
    savepoint,
    savepoints,
    activate,
    deactivate,
    rescale,
    node,
    new_project,
    // From here on, only a node can answer.
    submit,
    upgrade,
    rebalance,
    kill,
    delete_job,
    list,
    logs,
  };

  Verb verb = Verb::describe;
  /// One of these two says where the job is.
  std::string data;
  std::optional<detail::Endpoint> connect;
  detail::Tls tls;
  std::string token;
  /// Its name, if `connect` is a node.
  std::string job;
  bool json = false;
  /// --share, --yes and --insecure.
  bool share = false;
  bool yes = false;
  bool insecure = false;

  /// The state, the function, a file of SQL, or the directory of a savepoint or a project. A dump
  /// with none describes the data.
  std::string name;
  /// Keys, the words of a call's arguments, or the flags of a job that is tried out.
  std::vector<std::string> words;
  /// The SQL to answer, in place of a prompt.
  std::optional<std::string> query;
  std::optional<detail::ScanRange> range;
  /// 0 unless the largest values are wanted.
  std::uint32_t top = 0;
  std::string by;
  std::uint32_t row_limit = 100'000;
  detail::ReadOptions read;

  std::uint32_t workers = 0;
  std::uint32_t standbys = 0;
  LocalBundle bundle;
  bool add_flags = false;
  std::uint32_t process = 0;
  std::uint32_t lines = 100;

  node::NodeOptions node;
};

/// Gives nothing if it printed help instead. Throws tine::Error for a mistake.
std::optional<Command> parse_command(std::vector<std::string> arguments);

/// Prints the result to stdout.
void perform(const Command& command);

/// The part of `perform` that only a node can answer.
void manage(const Command& command);

}  // namespace tine::cli
