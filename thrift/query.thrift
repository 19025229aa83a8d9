/**
 * Committed reads of a running Tine job, at its --listen address: the binary protocol over the
 * framed transport, inside mutual TLS if the job has --tls-cert.
 * docs/queries.md has the limits.
 *
 * Keys are text: a string key is its own bytes, and any other key is JSON. Rows are JSON.
 * Every call is safe to repeat. The server may close an idle connection.
 */

namespace cpp tine.wire
namespace java tine.wire
namespace py tine_wire

struct ReadOptions {
  /** The highest txid in any reply so far. This reply's is no lower. */
  1: i64 seen = 0
  /** Records that must have committed, each as SOURCE:PARTITION@OFFSET. */
  2: list<string> after
  /** For the whole query, waiting included. At most an hour. */
  3: i64 timeout_ms = 10000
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
}

/** The query cannot be answered. The connection stays usable. */
exception Refused {
  1: string message
}

service Query {
  /** A row for each key: its value, or null. A state with no key is read with no keys. */
  Reply get(1: string state, 2: list<binary> keys, 3: ReadOptions options)
      throws (1: Refused refused)

  /** Rows {"key":...,"value":...} in key order. */
  Reply scan(1: string state, 2: ScanRange range, 3: ReadOptions options)
      throws (1: Refused refused)

  /** The rows with the largest values, or with the largest of one field of the values. */
  Reply top(1: string state, 2: i32 count, 3: string field, 4: ReadOptions options)
      throws (1: Refused refused)

  /** Runs a DRPC function. It is refused if any step gives more than row_limit rows. */
  Reply call(1: string name, 2: binary arguments, 3: i32 row_limit, 4: ReadOptions options)
      throws (1: Refused refused)

  /** One row: the job's name, states, functions, offsets, counters and interventions. */
  Reply describe(1: ReadOptions options) throws (1: Refused refused)

  /**
   * Spreads a cluster's shards over this many workers. Gives one row, once the new layout is in
   * the ledger.
   */
  Reply rescale(1: i32 workers, 2: ReadOptions options) throws (1: Refused refused)
}
