#pragma once

#include <fmt/core.h>

#include "job_test.hpp"

namespace tine::test {

/// Input for the example cdc-revenue: one customer, with more orders than one batch can move.
struct Relocation {
  static constexpr std::int64_t kOrders = 100'000;

  explicit Relocation(const Scratch& scratch)
      : orders(scratch / "orders"), customers(scratch / "customers"), out(scratch / "out") {
    std::string rows;
    for (std::int64_t id = 0; id < kOrders; ++id)
      rows +=
          fmt::format(
              R"({{"op":"c","source":{{"ts_ms":0}},"after":{{"id":{},"customer":1,"cents":3}}}})",
              id) +
          "\n";
    append_file(orders, rows);
    move_to("north");
    std::filesystem::create_directory(out);
  }

  Words flags() const {
    return {"--source", "orders=file:" + orders.string(),
            "--source", "customers=file:" + customers.string(),
            "--memory", "64M",
            "--sink",   "changes=file:" + (out / "changes.txt").string()};
  }

  void move_to(const std::string& region) const {
    append_file(customers,
                R"({"op":"u","source":{"ts_ms":0},"after":{"id":1,"region":")" + region + "\"}}\n");
  }

  static Totals all_in(const std::string& region) { return {{region, 3 * kOrders}}; }

  /// How many changes of that region's revenue have been written, by every slot.
  std::int64_t steps_to(const std::string& region) const {
    std::int64_t steps = 0;
    for (const auto& file : std::filesystem::directory_iterator(out)) {
      if (file.path().extension() != ".txt") continue;
      for (const std::string& line : lines_of(read_file(file)))
        steps += static_cast<std::int64_t>(line.find(region) != std::string::npos);
    }
    return steps;
  }

  std::filesystem::path orders;
  std::filesystem::path customers;
  std::filesystem::path out;
};

}  // namespace tine::test
