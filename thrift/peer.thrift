/**
 * What the processes of one cluster ask of each other, at their --peer-listen addresses: the binary
 * protocol over the framed transport. It is internal. Only processes of one build work together, so
 * raising PEER_PROTOCOL does not stop a rolling upgrade.
 */

namespace cpp tine.wire

const i32 PEER_PROTOCOL = 2

struct Pull {
  1: i64 epoch
  2: i64 attempt
  3: i32 step
  4: i32 receiver
  5: i64 offset
  6: i32 credit
}

struct Chunk {
  /** False if the step has not ended yet. */
  1: bool ready
  2: binary bytes
  3: bool last
}

/** The connection stays usable. */
exception Failed {
  1: string message
}

service Peer {
  /** Comes first on every connection. Its signature never changes. */
  void hello(1: i32 protocol, 2: string job) throws (1: Failed failed)

  void deliver(1: binary message) throws (1: Failed failed)

  Chunk pull(1: Pull request) throws (1: Failed failed)

  binary read(1: binary request) throws (1: Failed failed)
}
