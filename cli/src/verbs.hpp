#pragma once

#include <array>
#include <string_view>

#include "command.hpp"

// What `tine --help` and `tine COMMAND --help` say.
namespace tine::cli {

inline constexpr std::string_view kOverview = R"(Usage: tine COMMAND ...

Starts projects, runs Tine jobs on nodes, and reads their state.

A job in SQL, or a topology of spouts and bolts in YAML, here:
  tine run FILE --data DIR --source NAME=ADDRESS   runs it; also check and plan, as for any job
  tine sql FILE.sql --source NAME=ADDRESS          a prompt that tries out queries on its sources

A job in C++:
  tine new DIR                                     a project with a job and its unit test

A node, at --connect HOST:PORT with --token-file FILE:
  tine node --dev --data DIR --listen HOST:PORT    a local cluster; its token is DIR/token
  tine submit --name JOB EXECUTABLE -- FLAGS...    starts a job
  tine submit --name JOB FILE.sql -- FLAGS...      starts a job in SQL
  tine submit --name JOB FILE.yaml -- FLAGS...     starts a topology, with its folder
  tine list                                        the jobs and nodes
  tine describe JOB                                a job's processes, and why they last failed
  tine logs JOB                                    the end of each process's log
  tine upgrade JOB EXECUTABLE                      swaps a job's bundle, and keeps its state
  tine upgrade JOB --add-flags -- FLAGS...         restarts it with more flags, such as --skip
  tine rebalance JOB --workers N                   spreads a job over N workers
  tine kill JOB                                    stops a job, and keeps its state
  tine delete JOB                                  deletes a job and its state, after asking

A running job, at a node with --job JOB, or at its own --listen address:
  tine query --connect HOST:PORT STATE KEY...      the values of keys
  tine query --connect HOST:PORT STATE --prefix P  rows in key order; also --from and --to
  tine query --connect HOST:PORT STATE --top N     the rows with the largest values
  tine sql --connect HOST:PORT                     a prompt for SELECTs over its states
  tine call --connect HOST:PORT FUNCTION ARGS      the result of a DRPC function
  tine describe --connect HOST:PORT                its states, functions, offsets and counters
  tine status --connect HOST:PORT                  its plan, metrics and recent batches
  tine savepoint --connect HOST:PORT DIR           a copy that a job can start from
  tine deactivate --connect HOST:PORT              stops reading
  tine activate --connect HOST:PORT                reads again
  tine rescale --connect HOST:PORT --workers N     spreads a cluster over N workers

A job that has stopped:
  tine dump --data DIR STATE [--top N]             a line for each key
  tine dump --data DIR                             its states, offsets and counters
  tine savepoints DIR                              what it has saved on a schedule

For a command's flags, run: tine COMMAND --help
For the version, run: tine --version
)";

struct VerbHelp {
  std::string_view name;
  Command::Verb verb;
  std::string_view usage;
  std::string_view purpose;
};

inline constexpr auto kVerbs = [] {
  using enum Command::Verb;
  return std::to_array<VerbHelp>({
      {"new", new_project, "DIR",
       "Writes a CMake project with a word count and its unit test into DIR, a new or empty\n"
       "directory. The job is named after DIR."},
      {"dump", dump, "--data DIR [STATE]", "Prints a stopped job's state, a line for each key."},
      {"query", query, "--connect HOST:PORT [--job JOB] STATE [KEY...]",
       "Reads a running job's state at one commit. A string key is written as itself, and any "
       "other\nas JSON. Put keys that start with '-' after --."},
      {"call", call, "--connect HOST:PORT [--job JOB] FUNCTION [ARGS]",
       "Runs a DRPC function at one commit."},
      {"sql", sql, "--connect HOST:PORT [JOB] | FILE.sql [FLAGS...]",
       "A prompt for SELECTs. With --connect, each reads a running job's states at one commit. "
       "With a\nfile, each "
       "reads its sources and views, and shows rows as they come until Ctrl-C. FLAGS are a\njob's, "
       "such as --source and --param."},
      {"describe", describe, "--connect HOST:PORT [JOB] | --data DIR",
       "Prints a job's states, offsets and counters, and at a node its processes."},
      {"status", status, "--connect HOST:PORT [JOB]",
       "Prints what the console shows of a job: as JSON, or at a node as tables."},
      {"savepoint", savepoint, "--connect HOST:PORT [JOB] DIR",
       "Copies a running job's state into DIR, a new directory on the job's machine or in S3."},
      {"savepoints", savepoints, "DIR",
       "Lists what jobs have saved in DIR, the place that their --savepoints names."},
      {"activate", activate, "--connect HOST:PORT [JOB]", "Has a job read its sources again."},
      {"deactivate", deactivate, "--connect HOST:PORT [JOB]",
       "Has a job stop reading its sources. It still answers queries."},
      {"rescale", rescale, "--connect HOST:PORT --workers N",
       "Spreads a cluster's state over N workers, and waits until that has committed."},
      {"node", node, "--data DIR --listen HOST:PORT [--dev]",
       "Runs submitted jobs on this machine, until SIGTERM."},
      {"submit", submit, "--connect HOST:PORT [--name JOB] EXECUTABLE [-- FLAGS...]",
       "Uploads a job, and waits until it runs. FLAGS are its own, such as --source.\n"
       "EXECUTABLE may be a file of SQL, or a topology's YAML file, which is sent with its "
       "folder."},
      {"upgrade", upgrade, "--connect HOST:PORT JOB [EXECUTABLE] [-- FLAGS...]",
       "Checks a new bundle against a job's state, and swaps it in. If it does not start, the old "
       "one\nruns again. Without --, the job keeps its flags, and without EXECUTABLE its bundle."},
      {"rebalance", rebalance, "--connect HOST:PORT JOB [--workers N]",
       "Spreads a job's processes evenly over the nodes, and its state over N workers."},
      {"kill", kill, "--connect HOST:PORT JOB",
       "Stops a job, and keeps its state. Submitted again under its name, it carries on."},
      {"delete", delete_job, "--connect HOST:PORT JOB [--yes]",
       "Stops a job if it runs, and deletes its state for good. It asks first."},
      {"list", list, "--connect HOST:PORT", "Prints the jobs and the nodes."},
      {"logs", logs, "--connect HOST:PORT JOB", "Prints the end of the log of each process."},
  });
}();

}  // namespace tine::cli
