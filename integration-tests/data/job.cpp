// The pipeline that --param case names.
#include <tine/tine.hpp>

#include "receipt.pb.h"

struct Payment {
  std::string id;
  tine::Decimal amount;
  tine::Timestamp at;
  std::optional<std::string> note;
};
BOOST_DESCRIBE_STRUCT(Payment, (), (id, amount, at, note))

template <>
inline constexpr tine::Field tine::field<&Payment::amount>{.scale = 2};

BOOST_DEFINE_ENUM_CLASS(Mood, calm, cross)

/// A column of each of PostgreSQL's usual types.
struct Row {
  std::int32_t id;
  tine::Date day;
  std::optional<tine::Decimal> fixed;
  std::optional<tine::Decimal> free;
  std::optional<tine::Timestamp> plain;
  std::optional<tine::Timestamp> zoned;
  std::optional<tine::Time> coarse;
  std::optional<std::chrono::microseconds> clock;
  std::optional<std::chrono::microseconds> span;
  std::optional<tine::Bytes> blob;
  std::optional<std::string> essay;
  std::optional<std::vector<std::int32_t>> numbers;
  std::optional<std::vector<std::string>> words;
  std::optional<double> ratio;
  std::optional<bool> flag;
  std::optional<Mood> mood;
};
BOOST_DESCRIBE_STRUCT(Row, (),
                      (id, day, fixed, free, plain, zoned, coarse, clock, span, blob, essay,
                       numbers, words, ratio, flag, mood))

template <>
inline constexpr tine::Field tine::field<&Row::fixed>{.scale = 4};

struct RowKey {
  std::int32_t id;
  tine::Date day;
};
BOOST_DESCRIBE_STRUCT(RowKey, (), (id, day))

struct Exact {
  tine::Decimal amount;
  tine::Date day;
  tine::Timestamp at;
  tine::Bytes seal;
  std::chrono::seconds took;
  std::vector<tine::Bytes> parts;
};
BOOST_DESCRIBE_STRUCT(Exact, (), (amount, day, at, seal, took, parts))

void copy_table(tine::Topology& topology) {
  using Keyed = tine::Record<Row>;
  topology.mirror("in", tine::debezium(&Row::id, &Row::day))
      .changes()
      .map([](const auto& change) {
        Keyed record{.key = "", .value = change.after};
        tine::json().encode(RowKey{std::get<0>(change.key), std::get<1>(change.key)}, *record.key);
        return record;
      })
      .sink("out", tine::json());
}

void keep_exact_values(tine::Topology& topology) {
  const auto values = topology.source("in", tine::json<Exact>());
  values
      .group_by([](const Exact& one) { return std::tuple(one.amount, one.day, one.at, one.seal); })
      .persistent_aggregate("totals", tine::sum(&Exact::amount));
  values
      .map([](const Exact& one) {
        return tine::Record<Exact>{.value = one.parts.empty() ? std::nullopt : std::optional(one)};
      })
      .sink("out", tine::json(),
            [](const auto& record) { return record.value ? record.value->day : tine::Date(); });
}

void build(tine::Topology& topology) {
  const auto which = topology.param<std::string>("case");
  const tine::Registered how{static_cast<tine::Subject>(topology.param<int>("subject", 0))};
  const auto payments = [&] { return topology.source("in", tine::json<Payment>()); };
  if (which == "table") copy_table(topology);
  if (which == "exact") keep_exact_values(topology);
  if (which == "from-avro") topology.source("in", tine::avro<Payment>()).sink("out", tine::json());
  if (which == "to-avro") payments().sink("out", tine::avro(how));
  if (which == "to-json") payments().sink("out", tine::json(how));
  if (which == "to-topics") {
    payments().sink("out", tine::avro(how), &Payment::id,
                    [](const Payment& one) { return *one.note; });
  }
  if (which == "relay") {
    topology.source("in", tine::records(tine::text()))
        .map([](tine::Record<std::string> record) {
          if (record.key) record.topic = *record.key;
          return record;
        })
        .sink("out", tine::text());
  }
  if (which == "two")
    topology.source("in").merge(topology.source("other")).sink("out", tine::text());
  if (which == "to-protobuf") {
    payments()
        .map([](const Payment& payment) {
          till::Receipt receipt;
          receipt.set_id(payment.id);
          receipt.mutable_total()->set_amount(payment.amount.to_string());
          return receipt;
        })
        .sink("out", tine::protobuf<till::Receipt>(how));
  }
}

int main(int argc, char** argv) { return tine::run("data", build, argc, argv); }
