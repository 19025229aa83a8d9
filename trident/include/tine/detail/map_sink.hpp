#pragma once

#include "tine/backing_map.hpp"
#include "tine/detail/aggregation.hpp"

namespace tine::detail {

/// An aggregator whose result is the state of another.
template <class A>
struct Partial {
  using State = typename A::State;
  A inner;

  void add(State& state, const auto& value, const Stamp& stamp) {
    add_to(inner, state, value, stamp);
  }
  void merge(State& state, State& other) { inner.merge(state, other); }
};

/// Writes a key's partial state after a hash of what it means. The catalog knows nothing of these
/// rows, and they may still be waiting when the job is upgraded.
template <class K, class A>
class PartialFormat {
 public:
  using Row = Entry<K, typename A::State>;

  explicit PartialFormat(const A& aggregator)
      : meaning_(stable_hash(encoded(
            std::tuple(schema_of<K>(), schema_of<typename A::State>(), name_of(aggregator))))) {}

  void encode(const auto& row, std::string& out) const {
    encode_value(meaning_, out);
    encode_value(row, out);
  }

  /// Empty if it was written with another meaning.
  std::optional<Row> decode(std::string_view bytes) const {
    ByteReader in(bytes);
    if (read_value<std::uint64_t>(in) != meaning_) return std::nullopt;
    return decoded<Row>(in.rest());
  }

 private:
  std::uint64_t meaning_;
};

/// Merges each batch's partial states, one for each key, into a user's store.
template <class K, class A, class M>
class MapSink final : public Sink {
  using State = typename A::State;

 public:
  MapSink(A aggregator, M map, SinkOptions options)
      : aggregator_(std::move(aggregator)), map_(std::move(map)), options_(std::move(options)) {}

  std::optional<TxId> open() override { return std::nullopt; }

  void write(std::span<const OutputBatch* const> batches) override {
    for (const OutputBatch* batch : batches) write_batch(*batch);
  }

 private:
  void write_batch(const OutputBatch& batch) {
    std::vector<K> keys;
    std::vector<Entry<K, State>> partials;
    batch.for_each([&](const RawRecord& record) {
      auto partial = format_.decode(*record.value);
      if (!partial) {
        throw RowRefused(batch.txid(), record.offset,
                         "it has the key, state or aggregator of an earlier version of the job; "
                         "run that version until its output is delivered");
      }
      keys.push_back(partials.emplace_back(std::move(*partial)).key);
    });
    auto stored = map_.multi_get(keys);
    if (stored.size() != keys.size()) throw Error("multi_get must give one result for each key");

    keys.clear();
    std::vector<Versioned<State>> values;
    for (std::size_t at = 0; at < partials.size(); ++at) {
      Versioned<State> value = std::move(stored[at]).value_or(Versioned<State>{options_.job_uuid});
      if (value.job_uuid != options_.job_uuid) adopt(value);
      if (value.txid >= batch.txid()) continue;
      value.txid = batch.txid();
      aggregator_.merge(value.state, partials[at].value);
      keys.push_back(std::move(partials[at].key));
      values.push_back(std::move(value));
    }
    if (!keys.empty()) map_.multi_put(keys, values);
  }

  /// A restored job's txids go on from its savepoint's, so values up to that one are its own.
  void adopt(Versioned<State>& value) const {
    const auto former = std::ranges::find(options_.former_jobs, value.job_uuid,
                                          &std::pair<std::string, TxId>::first);
    if (former == options_.former_jobs.end()) {
      throw Error(
          "its store holds values of job " + value.job_uuid +
          ", whose txids mean nothing to this one; use another store, or that job's --data");
    }
    if (value.txid > former->second) {
      throw Error(
          "the former job has written to its store since the savepoint, so input would "
          "count twice; use a savepoint taken after `tine deactivate`, or put the store "
          "back to txid " +
          std::to_string(former->second));
    }
    value.job_uuid = options_.job_uuid;
  }

  A aggregator_;
  PartialFormat<K, A> format_{aggregator_};
  M map_;
  SinkOptions options_;
};

}  // namespace tine::detail
