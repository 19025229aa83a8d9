#pragma once

#include <boost/describe/class.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tine/detail/query.hpp"

// The service Node of thrift/tine.thrift, which documents each field and call.
namespace tine::detail {

inline constexpr std::size_t kMaxChunkBytes = std::size_t{1} << 20;
/// How long after its timeout a node may take to undo a submission or an upgrade.
inline constexpr Duration kUndoPatience = std::chrono::minutes(5);

struct BundleFile {
  std::string path;
  std::string sha256;
  bool executable = false;
};
BOOST_DESCRIBE_STRUCT(BundleFile, (), (path, sha256, executable))

struct Bundle {
  std::vector<BundleFile> files;
  std::string entry;
  std::vector<std::string> arguments;
  std::uint64_t memory_limit = 0;
  std::vector<std::string> operands;
};
BOOST_DESCRIBE_STRUCT(Bundle, (), (files, entry, arguments, memory_limit, operands))

struct ProcessInfo {
  std::uint32_t number = 0;
  std::string node;
  std::string state;
  std::uint32_t pid = 0;
  std::string address;
  std::uint32_t restarts = 0;
  std::uint64_t resident_bytes = 0;
  std::string failure;
};
BOOST_DESCRIBE_STRUCT(ProcessInfo, (),
                      (number, node, state, pid, address, restarts, resident_bytes, failure))

struct JobInfo {
  std::string name;
  std::string state;
  std::uint32_t workers = 0;
  std::uint32_t standbys = 0;
  std::uint32_t version = 0;
  std::string entry;
  std::vector<std::string> arguments;
  std::uint64_t memory_limit = 0;
  std::vector<ProcessInfo> processes;
  std::string note;
};
BOOST_DESCRIBE_STRUCT(JobInfo, (),
                      (name, state, workers, standbys, version, entry, arguments, memory_limit,
                       processes, note))

struct NodeInfo {
  std::string address;
  bool leader = false;
  std::uint32_t max_processes = 0;
  std::uint32_t processes = 0;
};
BOOST_DESCRIBE_STRUCT(NodeInfo, (), (address, leader, max_processes, processes))

struct Listing {
  std::vector<JobInfo> jobs;
  std::vector<NodeInfo> nodes;
  std::string delta_log;
};
BOOST_DESCRIBE_STRUCT(Listing, (), (jobs, nodes, delta_log))

struct LogTail {
  std::uint32_t process = 0;
  std::string node;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(LogTail, (), (process, node, text))

/// Whom a call is about, and how long it may take.
struct JobCall {
  std::string job;
  Duration timeout = std::chrono::seconds(10);
};

/// A call that cannot be answered throws tine::Error.
class NodeService {
 public:
  virtual ~NodeService() = default;

  /// For one thread. It must not outlive this service.
  virtual std::shared_ptr<QueryService> job(const std::string& name) = 0;

  virtual std::uint64_t upload(const std::string& sha256, std::uint64_t size, std::uint64_t offset,
                               const std::string& chunk, Duration timeout) = 0;
  virtual JobInfo submit(const Bundle& bundle, std::uint32_t workers, std::uint32_t standbys,
                         const JobCall& call) = 0;
  virtual JobInfo upgrade(const Bundle& bundle, bool keep_arguments, const JobCall& call) = 0;
  virtual JobInfo rebalance(std::uint32_t workers, const JobCall& call) = 0;
  virtual void kill(const JobCall& call) = 0;
  virtual void delete_job(const JobCall& call) = 0;
  virtual Listing list_jobs(Duration timeout) = 0;
  virtual JobInfo describe_job(const JobCall& call) = 0;
  virtual std::vector<LogTail> logs(std::uint32_t process, std::uint32_t lines,
                                    const JobCall& call) = 0;
};

}  // namespace tine::detail
