/**
 * Tine's API. A job serves `Job` at its --listen address, and `tine node` serves `Node`: the binary
 * protocol over the framed transport, inside mutual TLS if the server has --tls-cert.
 * docs/limits.md has the limits.
 *
 * Keys are text: a string key is its own bytes, and any other key is JSON. Rows are JSON.
 * A call is safe to repeat unless it says otherwise. The server may close an idle connection.
 */

namespace cpp tine.wire
namespace java tine.wire
namespace py tine_client._wire

/** Goes with every call. */
struct Options {
  /** The highest txid in any reply from this job so far. This reply's is no lower, but for status. */
  1: i64 seen = 0
  /** Records that must have committed, each as SOURCE:PARTITION@OFFSET. */
  2: list<string> after
  /** For the whole call, waiting included. At most an hour. */
  3: i64 timeout_ms = 10000
  /** Needed if the server has one. Calls marked "control" refuse its read-only token. */
  4: string token
  /** At a node, the name of a submitted job. Empty at a job's own port. */
  5: string job
}

/** An empty bound is no bound. */
struct ScanRange {
  /** The start of a string key, or the leading fields of a tuple or struct key. */
  1: binary prefix
  /** Inclusive. */
  2: binary from_key
  /** Exclusive. */
  3: binary to_key
  /** The next_page of the reply before. */
  4: binary page
  5: i32 limit = 1000
}

struct Reply {
  /** The one commit that every row was read from. */
  1: i64 txid
  2: list<string> rows
  /** Empty, unless a scan has more rows. */
  3: binary next_page
  /** Of a SELECT, in order. */
  4: list<string> columns
}

/** Later releases may add reasons. Treat one that you do not know as OTHER. */
enum Reason {
  OTHER = 0
  /** There is no such job, state or function. */
  NOT_FOUND = 1
  /** The call's time ran out. */
  TIMED_OUT = 2
  /** The server is stopping. Another, or this one later, may answer. */
  STOPPING = 3
  /** Too many queries are waiting. Try again later. */
  BUSY = 4
}

/** The call cannot be answered. The connection stays usable. */
exception Refused {
  1: string message
  2: Reason reason = Reason.OTHER
}

service Job {
  /** A row for each key: its value, or null. A state with no key is read with no keys. */
  Reply get(1: string state, 2: list<binary> keys, 3: Options options) throws (1: Refused refused)

  /** Rows {"key":...,"value":...} in key order. */
  Reply scan(1: string state, 2: ScanRange range, 3: Options options) throws (1: Refused refused)

  /** The rows with the largest values, or with the largest of their field `by`. */
  Reply top(1: string state, 2: i32 count, 3: string by, 4: Options options)
      throws (1: Refused refused)

  /** Runs a DRPC function. It is refused if any step gives more than row_limit rows. */
  Reply call(1: string name, 2: binary arguments, 3: i32 row_limit = 100000, 4: Options options)
      throws (1: Refused refused)

  /** Answers one SELECT over the job's states. Each row is an object by column name. */
  Reply sql(1: string query, 2: Options options) throws (1: Refused refused)

  /** One row: the job's name, states, functions, offsets, counters and interventions. */
  Reply describe(1: Options options) throws (1: Refused refused)

  /** One row: the plan, its metrics, recent batches, errors and workers. */
  Reply status(1: Options options) throws (1: Refused refused)

  /**
   * Control. Writes a savepoint into a new directory, named by its absolute path on the job's
   * machine, and gives one row. A repeat is refused, since the directory then exists.
   */
  Reply savepoint(1: string directory, 2: Options options) throws (1: Refused refused)

  /** Control. The job stops reading its sources. It still answers queries. */
  Reply deactivate(1: Options options) throws (1: Refused refused)

  /** Control. The job reads its sources again. */
  Reply activate(1: Options options) throws (1: Refused refused)

  /**
   * Control. Spreads a cluster's shards over this many workers. Gives one row, once the new layout
   * is in the ledger. At a node it is a `rebalance`.
   */
  Reply rescale(1: i32 workers, 2: Options options) throws (1: Refused refused)
}

struct BundleFile {
  /** Its place in the bundle: names joined by '/', none of them empty, "." or "..". */
  1: string path
  /** Of its content, which has been uploaded. In lower-case hex. */
  2: string sha256
  3: bool executable
}

/** What a job's processes run, as: ENTRY run OPERANDS... FLAGS..., and first with `check`. */
struct Bundle {
  /** They are the working directory of each process, and lib/ is on its library path. */
  1: list<BundleFile> files
  /** The path of the executable. */
  2: string entry
  /** The job's flags, such as --source. The node adds those of the cluster. */
  3: list<string> arguments
  /** Resident bytes, past which a process is killed. With 0, it follows from the job's --memory. */
  4: i64 memory_limit
  /** For an executable that reads the job from other files of the bundle. Most have none. */
  5: list<string> operands
}

struct ProcessInfo {
  /** Unique in the job. A process that moves to another node gets a new one. */
  1: i32 number
  /** The address of its node. Empty if that node is away, or if it waits for room on one. */
  2: string node
  /** "waiting", "starting", "running", "restarting", "stopping" or "lost". */
  3: string state
  4: i32 pid
  /** Its own query port. */
  5: string address
  6: i32 restarts
  7: i64 resident_bytes
  /** Why it last ended, with the end of its log. */
  8: string failure
}

struct JobInfo {
  1: string name
  /**
   * "starting", "running", "inactive", "degraded", "upgrading", "rebalancing", "stopping"
   * or "killed".
   */
  2: string state
  3: i32 workers
  4: i32 standbys
  /** 1 when it is submitted, and one more after each upgrade that started. */
  5: i32 version
  6: string entry
  7: list<string> arguments
  8: i64 memory_limit
  9: list<ProcessInfo> processes
  /** Says that an upgrade is still on trial, or why the latest one failed. Or empty. */
  10: string note
}

struct NodeInfo {
  1: string address
  2: bool leader
  3: i32 max_processes
  /** How many are placed on it. */
  4: i32 processes
}

struct Listing {
  /** In order of name. */
  1: list<JobInfo> jobs
  /** Those that are up, the leader first. */
  2: list<NodeInfo> nodes
  /** The brokers that keep the jobs' delta logs, as kafka://HOST:PORT. */
  3: string delta_log
}

struct LogTail {
  1: i32 process
  2: string node
  3: binary text
}

/** Any node answers for the whole cluster. `Options.job` names the job, in the calls of Job too. */
service Node extends Job {
  /**
   * Control. Stores a chunk, of at most 1 MiB, of the file with this checksum and size. Returns how
   * many bytes of it the cluster now has, which is the offset to send next; an empty chunk just
   * asks. The last chunk is refused, and the file dropped, if the checksum does not match. A file
   * that no job uses is deleted after two hours.
   */
  i64 upload(1: string sha256, 2: i64 size, 3: i64 offset, 4: binary chunk, 5: Options options)
      throws (1: Refused refused)

  /**
   * Control. Runs the bundle's `check`, starts the job, and returns once all its processes answer.
   * If they do not within the timeout, the job is removed and the refusal says why. A repeat is
   * refused, since the name is then taken. A job that was killed goes on from its state, and is
   * left killed if it does not start.
   */
  JobInfo submit(1: Bundle bundle, 2: i32 workers, 3: i32 standbys, 4: Options options)
      throws (1: Refused refused)

  /**
   * Control. Runs the new bundle's `check` against the job's state, and replaces the job's processes
   * with the new bundle's. If those do not start, the old one runs again and the refusal says why.
   * A memory_limit of 0 keeps the job's, and so does an empty list of files. With keep_arguments,
   * the job keeps its own, less any --drop-state, --accept-loss, --from-savepoint, --republish,
   * --rewind and --fill, and less those that the bundle's set anew. A repeat restarts the job again.
   */
  JobInfo upgrade(1: Bundle bundle, 2: bool keep_arguments, 3: Options options)
      throws (1: Refused refused)

  /** Control. Spreads the job over the nodes, with this many workers, or as many as now if 0. */
  JobInfo rebalance(1: i32 workers, 2: Options options) throws (1: Refused refused)

  /** Control. Stops the job, and keeps its state. Submitted again, it carries on. */
  void kill(1: Options options) throws (1: Refused refused)

  /** Control. Stops the job if it runs, and deletes its state. A repeat is refused. */
  void delete_job(1: Options options) throws (1: Refused refused)

  /** Every job and node. */
  Listing list_jobs(1: Options options) throws (1: Refused refused)

  /** Where and how the job's processes run. */
  JobInfo describe_job(1: Options options) throws (1: Refused refused)

  /** The last lines that a process of the job wrote, or that each did if `process` is 0. */
  list<LogTail> logs(1: i32 process, 2: i32 lines, 3: Options options) throws (1: Refused refused)
}
