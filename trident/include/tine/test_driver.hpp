#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tine/trident.hpp"

namespace tine {

struct TestOptions {
  std::size_t threads = 1;
  std::map<std::string, std::string> params;
  /// By source. The others have one.
  std::map<std::string, std::int32_t> partitions;
  /// Where the wall clock stands until it is moved.
  Time clock = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  /// As `--on-error dead-letter:...`. Without it, a bad record makes `commit` throw.
  bool dead_letters = false;
};

namespace detail {
struct EngineOptions;
}

/// Runs a job's `build` function on the real engine, with no server: sources and sinks are in
/// memory, state is in a temporary directory, and nothing happens between two calls. Whatever would
/// stop the job throws tine::Error; after that, call `restart` or nothing.
class TestDriver {
 public:
  explicit TestDriver(const std::function<void(Topology&)>& build, const TestOptions& options = {})
      : TestDriver(build, options, {}) {}
  TestDriver(const TestDriver&) = delete;
  TestDriver& operator=(const TestDriver&) = delete;
  ~TestDriver();

  /// Appends a record. A string is its bytes, a tine::Record is taken whole, and anything else
  /// becomes JSON. For a CSV source, push the header line first, then comma-separated lines.
  template <class T>
  void push(const std::string& source, const T& value, std::int32_t partition = 0) {
    if constexpr (detail::kIsA<T, Record>) {
      Record<std::string> raw{value.key, std::nullopt, value.headers, value.timestamp};
      if (value.value) raw.value = bytes_of(*value.value);
      append(source, partition, std::move(raw));
    } else {
      append(source, partition, {.value = bytes_of(value)});
    }
  }

  /// The same in a format such as tine::avro(). The driver has a schema registry of its own.
  template <class T, class Format>
    requires std::is_class_v<Format>
  void push(const std::string& source, const T& value, Format format, std::int32_t partition = 0) {
    auto bound = detail::format_for<T>(std::move(format));
    detail::connect_format(bound, {.registry = registry(), .topic = source});
    std::string bytes;
    bound.encode(value, bytes);
    append(source, partition, {.value = std::move(bytes)});
  }

  /// Commits all that has been pushed as one batch, and delivers its output. A global table's
  /// records may make a batch of their own before it.
  void commit();

  /// The next batch that has any work fails once, after all of its operators have run, and replays.
  void fail_next_batch();

  /// Each of these commits first.
  void advance_watermark(const std::string& source, Time to);
  void advance_clock(Duration by);
  /// As `--until-caught-up --close-windows`.
  void close_windows();

  /// Drops everything in memory and recovers from the disk. Records that were pushed stay.
  void restart();
  void restart(std::size_t threads);

  /// Restarts as another version of the job, with `--drop-state` for each of `drop_states` and
  /// `--fill` for each of `fills`, and commits. If this throws, `restart` starts the version
  /// before.
  void upgrade(const std::function<void(Topology&)>& build,
               const std::vector<std::string>& drop_states = {},
               const std::vector<std::string>& fills = {});

  /// A state's rows. K and V must be its types, as `tine dump` shows them.
  template <class K, class V>
  std::map<K, V> table(const std::string& name) const {
    std::map<K, V> rows;
    read_rows(name, detail::schema_of<K>(), detail::schema_of<V>(),
              [&](std::string_view key, std::string_view value) {
                rows.emplace(detail::decoded_key<K>(key), detail::decoded<V>(value));
              });
    return rows;
  }

  /// All that the sink has been given, in order.
  std::vector<Record<std::string>> sink_records(const std::string& name) const;

  /// Its values, without tombstones: their bytes, or read as JSON if T is no string.
  template <class T = std::string>
  std::vector<T> sink(const std::string& name) const {
    std::vector<T> values;
    for (const Record<std::string>& record : sink_records(name)) {
      if (record.value) values.push_back(value_of<T>(*record.value));
    }
    return values;
  }

  /// The same, read in a format such as tine::avro<T>().
  template <SourceFormat Format>
  auto sink(const std::string& name, Format format) const {
    SourceOptions options{.registry = registry()};
    if constexpr (requires { format.configure(options); }) format.configure(options);
    std::vector<detail::Owned<typename Format::Value>> values;
    for (const Record<std::string>& record : sink_records(name)) {
      if (record.value) values.emplace_back(format.decode({.value = *record.value}));
    }
    return values;
  }

  /// The rows of a DRPC call: JSON texts, or read as JSON if T is no string.
  template <class T = std::string>
  std::vector<T> call(const std::string& function, const std::string& arguments) const {
    std::vector<T> values;
    for (const std::string& row : call_rows(function, arguments))
      values.push_back(value_of<T>(row));
    return values;
  }

  /// JSON texts.
  std::vector<std::string> dead_letters() const;
  /// The committed total of "records", "late", "rejected" or "tombstones".
  std::uint64_t counter(const std::string& name) const;
  TxId txid() const;

 private:
  friend detail::Access;
  class Impl;

  /// `adjust` has the last word on the options of each engine that is started.
  TestDriver(const std::function<void(Topology&)>& build, const TestOptions& options,
             std::function<void(detail::EngineOptions&)> adjust);

  template <class T>
  static std::string bytes_of(const T& value) {
    std::string bytes;
    if constexpr (std::convertible_to<const T&, std::string_view>) {
      bytes = std::string_view(value);
    } else {
      detail::write_json(value, bytes);
    }
    return bytes;
  }

  template <class T>
  static T value_of(const std::string& bytes) {
    if constexpr (std::same_as<T, std::string>) {
      return bytes;
    } else {
      return detail::from_own_json<T>(bytes);
    }
  }

  std::shared_ptr<detail::SchemaRegistry> registry() const;
  void append(const std::string& source, std::int32_t partition, Record<std::string> record);
  void read_rows(const std::string& name, const detail::Schema& key, const detail::Schema& value,
                 const std::function<void(std::string_view, std::string_view)>& visit) const;
  std::vector<std::string> call_rows(const std::string& function,
                                     const std::string& arguments) const;
  /// For a plan that answers SQL.
  std::vector<std::string> select_rows(const std::string& query) const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace tine
