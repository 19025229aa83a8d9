#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tine/detail/credentials.hpp"
#include "tine/detail/endpoint.hpp"
#include "tine/detail/query.hpp"
#include "tine/detail/tls.hpp"

namespace tine::detail {

struct ConsoleJob {
  std::string name;
  /// A word for people, such as "running", "inactive" or "starting".
  std::string state;
  /// Of its present processes. Only a node knows.
  std::optional<std::uint32_t> restarts;
};

/// What a console shows. It is called from many threads.
class ConsoleJobs {
 public:
  virtual ~ConsoleJobs() = default;

  virtual std::vector<ConsoleJob> jobs() = 0;
  /// Throws Error if there is no such job, or if it cannot be asked now. One thread uses the
  /// result, for one request.
  virtual std::shared_ptr<QueryService> service(const std::string& job) = 0;
  /// What /readyz reports. It must not wait.
  virtual bool ready() = 0;
};

/// Serves the web page, the JSON API and /metrics, as docs/reference.md describes them.
class Console {
 public:
  /// Takes the address, or throws, as it does for one beyond loopback that neither a token nor TLS
  /// guards. Clients wait until `start`.
  Console(const Endpoint& address, Credentials credentials, const TlsFiles& tls);
  ~Console();

  /// With the real port, if 0 was asked for.
  const Endpoint& address() const;
  /// "https://127.0.0.1:8080/"
  std::string url() const;

  /// `jobs` must last until `stop`.
  void start(ConsoleJobs& jobs);
  /// Waits for the queries that are running, but not for clients.
  void stop();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

class StreamServer;

/// Serves only /healthz and /readyz, with no TLS, for a scheduler that has no certificate.
class ProbePort {
 public:
  explicit ProbePort(const Endpoint& address);
  ~ProbePort();

  const Endpoint& address() const;
  /// `jobs` must outlast it.
  void start(ConsoleJobs& jobs);

 private:
  std::unique_ptr<StreamServer> server_;
};

}  // namespace tine::detail
