#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tine/formats/debezium.hpp"
#include "tine/formats/text.hpp"
#include "tine/migration.hpp"
#include "tine/mirror.hpp"

namespace tine {

class Topology;

namespace detail {

/// A parameter as --help shows it.
struct Param {
  std::string name;
  /// What to write for it, such as INTEGER.
  std::string_view shape;
  /// Its default, as it would be typed. Empty if it is required.
  std::optional<std::string> otherwise;
};

/// Throws tine::Error if the job is malformed, or a parameter is unknown, missing or malformed.
/// `declared` gets the parameters that `build` asked for, up to any failure.
std::shared_ptr<const Plan> build_plan(const std::string& job,
                                       const std::function<void(Topology&)>& build,
                                       const std::map<std::string, std::string>& params,
                                       std::vector<Param>* declared = nullptr);

// Each throws tine::Error, saying what it expected.
void parse_param(const std::string& text, std::string& value);
void parse_param(const std::string& text, bool& value);
void parse_param(const std::string& text, double& value);
void parse_param(const std::string& text, Duration& value);
void parse_param(const std::string& text, Time& value);
void parse_param(const std::string& text, Date& value);
void parse_param(const std::string& text, Decimal& value);
std::int64_t parse_integer(const std::string& text, std::int64_t least, std::uint64_t most);

template <std::integral T>
void parse_param(const std::string& text, T& value) {
  value = static_cast<T>(
      parse_integer(text, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

[[noreturn]] void refuse_duration(Duration unit);

template <Span T>
void parse_param(const std::string& text, T& value) {
  Duration given{0};
  parse_param(text, given);
  value = std::chrono::duration_cast<T>(given);
  if (std::chrono::round<Duration>(value) != given) {
    refuse_duration(std::chrono::ceil<Duration>(T(1)));
  }
}

Param describe_param(const std::string& name, const std::string& otherwise);
Param describe_param(const std::string& name, bool otherwise);
Param describe_param(const std::string& name, double otherwise);
Param describe_param(const std::string& name, Duration otherwise);
Param describe_param(const std::string& name, Time otherwise);
Param describe_param(const std::string& name, Date otherwise);
Param describe_param(const std::string& name, const Decimal& otherwise);

Param describe_param(const std::string& name, Span auto otherwise) {
  return describe_param(name, std::chrono::round<Duration>(otherwise));
}

Param describe_param(const std::string& name, std::integral auto otherwise) {
  return {name, "INTEGER", std::to_string(otherwise)};
}

}  // namespace detail

/// Has a source give whole records, as tine::Record, with their values in `format`.
template <class Format>
detail::WholeRecords<Format> records(Format format) {
  return {std::move(format)};
}

/// What a job's `build` function describes its pipeline to.
class Topology {
  using Here = detail::Here;

 public:
  /// The values of the source that `--source NAME=ADDRESS` binds. Tombstones are skipped and
  /// counted.
  template <class Format = detail::TextFormat>
  auto source(const std::string& name, Format format = {}, Here here = {}) {
    return add_source<false>(name, std::move(format), here);
  }

  template <class Format>
  auto source(const std::string& name, detail::WholeRecords<Format> whole, Here here = {}) {
    return add_source<true>(name, std::move(whole.format), here);
  }

  /// A table of a source's records, by their keys. Whenever the job starts, it is read to its end
  /// before any other source is. The source and the state are both called `name`.
  template <class Format>
  auto global_table(const std::string& name, Format format, Here here = {}) {
    const auto rows = source(name, records(std::move(format)), here);
    detail::preload_last_source(plan_);
    return rows.to_table(name, {}, here);
  }

  /// The same by a key in each value, for a source that has no keys, such as a file.
  template <class Format, std::invocable<const typename Format::Value&> F>
  auto global_table(const std::string& name, Format format, F key_of, Here here = {}) {
    const auto rows = source(name, std::move(format), here);
    detail::preload_last_source(plan_);
    return rows.group_by(std::move(key_of)).to_table(name, {}, {}, here);
  }

  /// A table that follows a database's change events. The source and the state are both called
  /// `name`.
  template <class K, class V>
  Mirror<K, V> mirror(const std::string& name, const detail::DebeziumFormat<K, V>& format,
                      Here here = {}) {
    return add_mirror({"mirror", here, name}, format, std::nullopt, nullptr);
  }

  /// The same with event time. `time_of` is a function of a row, or tine::commit_time.
  template <class K, class V, class F>
  Mirror<K, V> mirror(const std::string& name, const detail::DebeziumFormat<K, V>& format,
                      F time_of, EventTimeOptions options = {}, Here here = {}) {
    detail::Judging<Time>* row_time = nullptr;
    if constexpr (!std::same_as<F, CommitTime>) {
      detail::require_callable<F, V>();
      row_time =
          detail::judging<detail::EncodedRow>([time_of](const detail::EncodedRow& row) mutable {
            return detail::event_time_of(time_of, detail::decoded<V>(row.value));
          });
    }
    return add_mirror({"mirror", here, name}, format, options, row_time);
  }

  /// The arguments of one call of the DRPC function `name`. Each call is a batch of its own that
  /// reads state at one committed txid. The last stream made from this one is the reply.
  Stream<std::string> drpc(const std::string& name);

  /// Carries the stored rows of `state` over to what this job declares, once: the state then
  /// records `label`, and the call does nothing and can go.
  Migration migrate(const std::string& state, const std::string& label);

  /// The value of `--param NAME=VALUE`: a string, bool, integer, double, Decimal, duration, Date or
  /// Time.
  template <class T>
  T param(const std::string& name, std::type_identity_t<T> otherwise) {
    read_param(detail::describe_param(name, otherwise),
               [&](const std::string& text) { detail::parse_param(text, otherwise); });
    return otherwise;
  }

  /// One that must be given.
  template <class T>
  T param(const std::string& name) {
    T value{};
    read_param({name, detail::describe_param(name, value).shape},
               [&](const std::string& text) { detail::parse_param(text, value); });
    return value;
  }

 private:
  friend detail::Access;
  friend std::shared_ptr<const detail::Plan> detail::build_plan(
      const std::string&, const std::function<void(Topology&)>&,
      const std::map<std::string, std::string>&, std::vector<detail::Param>*);

  Topology(detail::Plan& plan, const std::map<std::string, std::string>& params,
           std::vector<detail::Param>& declared)
      : plan_(plan), params_(params), declared_params_(declared) {}

  template <bool kWhole, class Format>
  auto add_source(const std::string& name, Format format, Here here) {
    static_assert(
        !detail::kIsA<Format, detail::DebeziumFormat>,
        "tine: change events make a table; write topology.mirror(name, tine::debezium(...))");
    static_assert(SourceFormat<Format>,
                  "tine: a source needs a format that knows its type, such as tine::json<Bid>() or "
                  "tine::text()");
    using Decoder = detail::FormatDecoder<Format, kWhole>;
    return detail::stream_at<typename Decoder::Value>(
        detail::add_source(plan_, {"source", here, name}, new Decoder(std::move(format)), kWhole));
  }

  template <class K, class V>
  Mirror<K, V> add_mirror(const detail::Label& label, const detail::DebeziumFormat<K, V>& format,
                          const std::optional<EventTimeOptions>& time,
                          const detail::Own<detail::Judging<Time>>& row_time) {
    detail::require_owned<V>();
    return detail::Access::make<Mirror<K, V>>(
        detail::add_mirror(plan_, label, format.decoder, detail::schema_of<K>(),
                           detail::schema_of<V>(), time, row_time));
  }

  void read_param(const detail::Param& param, const std::function<void(const std::string&)>& parse);

  detail::Plan& plan_;
  const std::map<std::string, std::string>& params_;
  std::vector<detail::Param>& declared_params_;
};

}  // namespace tine
