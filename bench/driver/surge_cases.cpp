#include "surge_cases.hpp"

#include <fmt/core.h>

#include <optional>

namespace tine::bench {
namespace {

using Number = std::int64_t;

constexpr Number kNoon = 1'740'992'400'000;
constexpr Number kNextDay = kNoon + 86'400'000;
/// So many records must agree before time jumps.
constexpr Number kWitnesses = 6;

/// A key for each record, all at noon, and then a gap of a day.
Lines keys_and_a_gap(Number keys, std::string (*record)(Number key, Number time)) {
  return {keys + kWitnesses,
          [=](Number number) { return record(number, number < keys ? kNoon : kNextDay); }};
}

std::string payment(Number card, Number at) {
  return fmt::format(R"({{"card":"card-{}","at":{}}})", card, at);
}

std::string alert(Number card, bool is_quiet, Number at) {
  return fmt::format(R"({{"card":"card-{}","status":"{}","at":{}}})", card,
                     is_quiet ? "quiet" : "too fast", is_quiet ? at + 300'000 : at);
}

/// It reads as a click too.
std::string purchase(Number user, Number order, Number at) {
  return fmt::format(R"({{"user":"u{}","order":{},"campaign":"c{}","at":{}}})", user, order, order,
                     at);
}

std::string credit(Number order, std::optional<Number> click) {
  return fmt::format(R"({{"order":{},"campaign":{}}})", order,
                     click ? fmt::format(R"("c{}")", *click) : "null");
}

Surge timers(Number keys) {
  return {"timers",
          {"fraud-velocity", "--param=limit=0", "--sink=alerts=OUT"},
          {{"payments", keys_and_a_gap(keys, payment)}},
          {2 * keys, [](Number n) { return alert(n / 2, n % 2 == 1, kNoon); }}};
}

Surge sliding(Number keys) {
  const auto bid = [](Number auction, Number at) {
    return fmt::format(R"({{"auction":{},"at":{}}})", auction, at);
  };
  const auto window = [](Number n) {
    return fmt::format(R"({{"end":{},"auction":{},"count":1}})", kNoon + 2000 * (n % 5 + 1), n / 5);
  };
  return {"sliding",
          {"hot-items", "--param=least=1", "--sink=hot=OUT"},
          {{"bids", keys_and_a_gap(keys, bid)}},
          {5 * keys, window}};
}

Surge tumbling(Number keys) {
  const Lines trades = keys_and_a_gap(
      keys, [](Number symbol, Number at) { return fmt::format("{},S{},1.5,10", at, symbol); });
  const auto row = [=](Number n) { return n == 0 ? "at,symbol,price,size" : trades.line(n - 1); };
  const auto bar = [](Number symbol) {
    return fmt::format(R"({{"key":"S{}","start":{},"end":{},"value":{{"open":1.5,"high":1.5,)"
                       R"("low":1.5,"close":1.5,"volume":10}},"is_final":true}})",
                       symbol, kNoon, kNoon + 60'000);
  };
  return {"tumbling",
          {"ohlc-bars", "--sink=bars=OUT", "--sink=late=stdout:"},
          {{"trades", {trades.count + 1, row}}},
          {keys, bar}};
}

Surge join(Number keys) {
  const Lines both =
      keys_and_a_gap(keys, [](Number user, Number at) { return purchase(user, user, at); });
  return {"join",
          {"ad-attribution", "--sink=credits=OUT"},
          {{"purchases", both}, {"clicks", both}},
          {both.count, [](Number order) { return credit(order, order); }}};
}

Surge one_card(Number events) {
  const auto time = [=](Number n) { return kNoon + n * 10'000 / events; };
  const auto line = [=](Number n) {
    return n < events ? payment(0, time(n)) : payment(n, kNextDay);
  };
  return {"one-card",
          {"fraud-velocity", "--sink=alerts=OUT"},
          {{"payments", {events + kWitnesses, line}}},
          {2, [=](Number n) { return alert(0, n == 1, time(n == 1 ? events - 1 : 3)); }}};
}

/// Its purchases come before its clicks, but for a last one that every click earns.
Surge one_user(Number events) {
  const Number half = events / 2;
  const auto time = [=](Number n) { return kNoon + n * 20'000 / events; };
  const auto bought = [=](Number n) { return purchase(0, n, n < half ? time(n) : kNoon + 30'000); };
  const auto clicked = [=](Number n) { return purchase(0, n, time(half + n) + 1); };
  const auto earned = [=](Number n) { return n < half ? credit(n, {}) : credit(half, n - half); };
  return {"one-user",
          {"ad-attribution", "--close-windows", "--sink=credits=OUT"},
          {{"purchases", {half + 1, bought}}, {"clicks", {half, clicked}}},
          {2 * half, earned}};
}

Surge early_end(Number purchases) {
  const auto bought = [](Number n) { return purchase(n, n, kNoon + 100 * n); };
  const auto clicked = [](Number n) { return purchase(-1, n, kNoon); };
  return {"early-end",
          {"ad-attribution", "--close-windows", "--sink=credits=OUT"},
          {{"purchases", {purchases, bought}}, {"clicks", {kWitnesses, clicked}}},
          {purchases, [](Number order) { return credit(order, {}); }}};
}

Surge fan_out(Number orders) {
  const auto order = [](Number id) {
    return fmt::format(
        R"({{"op":"c","source":{{"ts_ms":0}},"after":{{"id":{},"customer":1,"cents":3}}}})", id);
  };
  const auto living_in = [](const std::string& region) {
    return Lines{1, [=](Number) {
                   return R"({"op":"u","source":{"ts_ms":0},"after":{"id":1,"region":")" + region +
                          "\"}}";
                 }};
  };
  return {"fan-out",
          {"cdc-revenue", "--sink=changes=stdout:"},
          {{"orders", {}}, {"customers", living_in("south")}},
          {1, [=](Number) { return fmt::format(R"({{"key":"south","value":{}}})", 3 * orders); }},
          "revenue",
          {{"orders", {orders, order}}, {"customers", living_in("north")}}};
}

constexpr Number kLargeRecords = 20;
constexpr std::size_t kLargeBytes = 15'000'000;

std::string large_word(Number n) { return std::string(kLargeBytes, static_cast<char>('a' + n)); }

Surge large_keys() {
  const auto row = [](Number n) { return R"({"key":")" + large_word(n) + R"(","value":1})"; };
  return {.name = "large-keys",
          .command = {"word-count"},
          .input = {{"sentences", {kLargeRecords, large_word}}},
          .output = {kLargeRecords, row},
          .state = "counts",
          .memory_mib = 64,
          .record_mib = kLargeBytes / 0x1p20};
}

Surge large_dead_letters() {
  return {.name = "large-dead-letters",
          .command = {"hot-items", "--sink=hot=stdout:", "--on-error=dead-letter:OUT"},
          .input = {{"bids", {kLargeRecords, large_word}}},
          .output = {kLargeRecords},
          .memory_mib = 64,
          .record_mib = kLargeBytes / 0x1p20};
}

}  // namespace

std::vector<Surge> surges_of(Number size) {
  return {timers(size),       sliding(size),       tumbling(size),      join(size),
          one_card(size / 3), one_user(size / 3),  early_end(size / 3), fan_out(size / 6),
          large_keys(),       large_dead_letters()};
}

}  // namespace tine::bench
