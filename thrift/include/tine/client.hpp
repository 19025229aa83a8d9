#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tine/error.hpp"
#include "tine/time.hpp"
#include "tine/txid.hpp"

namespace tine {

/// Reads a running job, from one thread at a time. It connects when it needs to, and the txids of
/// its replies never go back. A query that fails throws tine::Error, and may be repeated.
///
/// Keys are text: a string key is itself, and any other is JSON. Rows are JSON texts.
class Client {
 public:
  struct Options {
    /// The name of a submitted job, if the address is that of a node.
    std::string job;
    std::filesystem::path token_file;
    /// PEM files, for a server that uses TLS.
    std::filesystem::path tls_cert;
    std::filesystem::path tls_key;
    std::filesystem::path tls_ca;
    /// For each query, waiting included.
    Duration timeout = std::chrono::seconds(10);
    /// Allow sending the token beyond loopback without TLS.
    bool insecure = false;
  };

  /// An empty bound is no bound. `from` is inclusive and `to` is not.
  struct Range {
    std::string prefix;
    std::string from;
    std::string to;
    /// The `next_page` of the reply before.
    std::string page;
    std::uint32_t limit = 1000;
  };

  struct Reply {
    /// The one commit that every row was read from.
    TxId txid = 0;
    std::vector<std::string> rows;
    /// Empty, unless a scan has more rows.
    std::string next_page;
  };

  /// Records that must have committed first, each as SOURCE:PARTITION@OFFSET.
  using After = std::vector<std::string>;

  /// `address` is HOST:PORT.
  explicit Client(const std::string& address);
  Client(const std::string& address, const Options& options);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  /// A row for each key: its value, or null.
  Reply get(const std::string& state, const std::vector<std::string>& keys,
            const After& after = {});
  /// Rows {"key":...,"value":...} in key order.
  Reply scan(const std::string& state, const Range& range, const After& after = {});
  /// The rows with the largest values, or with the largest of their field `by`.
  Reply top(const std::string& state, std::uint32_t count, const std::string& by = {},
            const After& after = {});
  /// Runs a DRPC function.
  Reply call(const std::string& function, const std::string& arguments, const After& after = {});
  /// One row: the job's states, functions, offsets and counters.
  Reply describe();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine
