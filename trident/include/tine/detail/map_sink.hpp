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

struct ValueFormat {
  static void encode(const auto& value, std::string& out) { encode_value(value, out); }
};

/// Merges each batch's partial states, one for each key, into a user's store.
template <class K, class A, class M>
class MapSink final : public Sink {
  using State = typename A::State;

 public:
  MapSink(A aggregator, M map, std::string job_uuid)
      : aggregator_(std::move(aggregator)), map_(std::move(map)), job_uuid_(std::move(job_uuid)) {}

  std::optional<TxId> open() override { return std::nullopt; }

  void write(std::span<const OutputBatch* const> batches) override {
    for (const OutputBatch* batch : batches) write_batch(*batch);
  }

 private:
  void write_batch(const OutputBatch& batch) {
    std::vector<K> keys;
    std::vector<Entry<K, State>> partials;
    batch.for_each([&](const RawRecord& record) {
      keys.push_back(partials.emplace_back(decoded<Entry<K, State>>(*record.value)).key);
    });
    auto stored = map_.multi_get(keys);
    if (stored.size() != keys.size()) throw Error("multi_get must give one result for each key");

    keys.clear();
    std::vector<Versioned<State>> values;
    for (std::size_t at = 0; at < partials.size(); ++at) {
      Versioned<State> value = std::move(stored[at]).value_or(Versioned<State>{job_uuid_});
      if (value.job_uuid != job_uuid_) {
        throw Error("its store holds values of job " + value.job_uuid +
                    ", whose txids mean nothing to this one; clear it, or use that job's --data");
      }
      if (value.txid >= batch.txid()) continue;
      value.txid = batch.txid();
      aggregator_.merge(value.state, partials[at].value);
      keys.push_back(std::move(partials[at].key));
      values.push_back(std::move(value));
    }
    if (!keys.empty()) map_.multi_put(keys, values);
  }

  A aggregator_;
  M map_;
  std::string job_uuid_;
};

}  // namespace tine::detail
