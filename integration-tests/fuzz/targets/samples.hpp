#pragma once

#include "core/tests/support/stored_samples.hpp"
#include "target.hpp"
#include "tine/bytes.hpp"
#include "tine/decimal.hpp"
#include "tine/detail/catalog.hpp"
#include "tine/detail/cluster_record.hpp"

// What the seeds are made of.
namespace tine::fuzz {

/// It has every kind of schema.
struct Everything {
  samples::Order order;
  std::vector<std::optional<std::string>> notes;
  std::map<std::string, std::map<std::int16_t, samples::Blob>> nested;
  std::map<samples::Side, bool> by_side;
  std::tuple<double, std::uint8_t, Duration> parts;
  std::optional<std::monostate> marked;
};
BOOST_DESCRIBE_STRUCT(Everything, (), (order, notes, nested, by_side, parts, marked))

struct Parcel {
  std::int32_t id = 0;
  std::optional<Decimal> price;
  std::optional<Timestamp> at;
  std::optional<std::map<std::string, std::vector<Bytes>>> labels;
};
BOOST_DESCRIBE_STRUCT(Parcel, (), (id, price, at, labels))

using WideKey = std::tuple<samples::Order, std::vector<std::string>, double, bool, samples::Blob,
                           std::uint32_t, std::string>;

/// `encode` of each of some seeded values.
template <class T, class Encode>
Inputs encodings_of(Encode encode) {
  samples::Sampler sampler;
  Inputs all;
  while (all.size() < 8) all.push_back(encode(sampler.make<T>()));
  return all;
}

inline detail::Catalog sample_catalog() {
  const detail::Schema order = detail::schema_of<samples::Order>();
  const detail::Schema text = detail::schema_of<std::string>();
  return {.job = "job",
          .uuid = "uuid",
          .shards = 2,
          .states = {{.name = "orders", .kind = "table", .key = text, .value = order},
                     {.name = "notes", .key = text, .value = text, .migrates_from = 0}},
          .sinks = {"out"}};
}

inline detail::LedgerEntry sample_entry(TxId txid) {
  return {1,
          txid,
          {.partitions = {{"in", {"topic", 0}, {41, "token"}, Time(Duration(9))}},
           .watermarks = {{"in", Time(Duration(9))}},
           .counters = {{"records", 41}},
           .diverted_rows = {{"out", 1, 2}},
           .interventions = {"skipped in:0@3"}}};
}

inline detail::ClusterRecord sample_record() {
  return {.serial = 5,
          .entry = sample_entry(8),
          .history = {{1, 1}},
          .layout = {.threads = 1,
                     .origin = {{0, 0, 1, 1}},
                     .snapshots = {{{1, 0, 3, 1}, {1, 0, 6, 1}}, {}}},
          .coordinator = {1, "first", 1},
          .seats = {{1, "first", 1}, {2, "second", 1}},
          .paused_for = {{2, 1}}};
}

}  // namespace tine::fuzz
