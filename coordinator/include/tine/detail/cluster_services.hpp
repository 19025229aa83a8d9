#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tine/detail/ids.hpp"
#include "tine/error.hpp"
#include "tine/txid.hpp"

// What a cluster needs of the outside world. Calls block. Each throws Retry if its server does not
// answer in time, and then a write may still land. Anything that waiting cannot mend is an Error.
namespace tine::detail {

/// One session with the service that keeps a job's ledger and its list of members. Safe on any
/// thread. Destroying it leaves the list at once.
class Registry {
 public:
  using Version = std::int64_t;
  struct Value {
    std::string bytes;
    Version version = 0;
  };

  virtual ~Registry() = default;

  /// Sees every write that was acknowledged before the call, to any session.
  virtual std::optional<Value> read(const std::string& name) = 0;
  /// Writes only if the value is at `expected`, or absent if that is empty. Returns the new
  /// version, or nothing if it did not write. Versions only rise.
  virtual std::optional<Version> write(const std::string& name, std::string_view bytes,
                                       std::optional<Version> expected) = 0;

  /// Lists this session for as long as it lasts. A later call replaces the bytes and keeps the id.
  virtual MemberId join(std::string_view bytes) = 0;
  /// In order of id.
  virtual std::vector<std::pair<MemberId, std::string>> members() = 0;
  /// Takes another session off the list, which ends it. False if it was not there.
  virtual bool evict(MemberId member) = 0;

  /// The session is over, for good. Every call then throws Retry.
  virtual bool expired() const = 0;
};

/// `changed` is called, on any thread, when the set of members or `expired` may have changed.
using RegistryFactory = std::function<std::unique_ptr<Registry>(std::function<void()> changed)>;

inline constexpr std::size_t kMaxFrameBytes = std::size_t{900} << 10;

/// One slot's part of the delta log, which former owners of the slot may also be writing to.
/// `scan` may run on one thread while another appends or trims.
class FrameLog {
 public:
  virtual ~FrameLog() = default;

  /// Returns once the frames are durable, in order. `txid` is at least 1.
  virtual void append(TxId txid, std::span<const std::string> frames) = 0;
  /// Visits frames in log order, from the first whose txid is at least `from`, until `visit`
  /// returns false or every frame acknowledged before the call has been visited.
  virtual void scan(TxId from, const std::function<bool(std::string_view)>& visit) = 0;
  /// Drops what lies before the first frame whose txid is above `through`.
  virtual void trim(TxId through) = 0;
};

/// A job's delta log. Safe on any thread.
class LogService {
 public:
  virtual ~LogService() = default;

  /// Creates the log, or adds slots until it has this many. Several processes may do so at once.
  virtual void provide(std::uint32_t slots) = 0;
  /// Throws Error if the log is gone, has fewer slots, or has settings that could lose frames. With
  /// 0 it only asks whether the service answers.
  virtual void check(std::uint32_t slots) = 0;
  /// Its calls throw Retry soon after `cancelled` turns true.
  virtual std::unique_ptr<FrameLog> open(std::uint32_t slot, std::function<bool()> cancelled) = 0;
};

using LogFactory =
    std::function<std::unique_ptr<LogService>(const std::string& job, const std::string& uuid)>;

/// Asks a worker for part of what it has for another worker at the end of one step of a batch.
struct ShufflePull {
  Epoch epoch;
  Attempt attempt;
  std::uint32_t step = 0;
  std::uint32_t receiver = 0;
  std::uint64_t offset = 0;
  /// The most bytes that the receiver takes now.
  std::uint32_t credit = 0;
};

struct ShuffleChunk {
  std::string bytes;
  bool last = false;
};

/// The most bytes in a request to a peer, or in its reply, apart from that of a `read`.
inline constexpr std::size_t kMaxPeerBytes = std::size_t{4} << 20;

/// Nothing listens at a peer's address.
class ConnectionRefused : public Retry {
 public:
  using Retry::Retry;
};

/// What one process of a cluster does for another. No call is held for longer than a second.
class Peer {
 public:
  virtual ~Peer() = default;

  /// A message of the protocol.
  virtual void deliver(std::string message) = 0;
  /// Nothing if that step has not ended yet.
  virtual std::optional<ShuffleChunk> pull(const ShufflePull& request) = 0;
  /// Reads committed rows for a query. The reply is at most three times kMaxPeerBytes.
  virtual std::string read(const std::string& request) = 0;
};

/// A process's port for its peers, and its way to theirs. Safe on any thread.
class Network {
 public:
  virtual ~Network() = default;

  /// As peers must dial it.
  virtual std::string address() const = 0;
  /// Answers with `peer`, each connection on a thread of its own, those who name the same `job`.
  virtual void serve(const std::string& job, Peer& peer) = 0;
  /// Returns once no call is inside the peer. It may serve again later.
  virtual void stop() = 0;
  /// One connection, for one thread at a time. It is made by the first call, and again after a
  /// call has failed. A call that has no reply within a few seconds fails.
  virtual std::unique_ptr<Peer> connect(const std::string& address, const std::string& job) = 0;
};

}  // namespace tine::detail
