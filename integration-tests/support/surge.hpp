#pragma once

#include <algorithm>
#include <numeric>

#include "job_test.hpp"

namespace tine::test {

/// Input for the test job `layers`, whose last row closes more windows than one batch can fire.
struct Surge {
  static constexpr std::int64_t kWindows = 150'000;

  explicit Surge(const Scratch& scratch) : in(scratch / "in"), out(scratch / "out") {
    std::string rows;
    for (std::int64_t id = 0; id <= kWindows; ++id) {
      rows += row(id, "k", id < kWindows ? "0" : "5000") + "\n";
    }
    append_file(in, rows);
    std::filesystem::create_directory(out);
  }

  Words flags() const {
    return {"--param",  "job=layers", "--source", "in=file:" + in.string(),
            "--memory", "64M",        "--sink",   "ids=file:" + (out / "ids.txt").string()};
  }

  /// Of every slot's file, sorted.
  std::vector<std::int64_t> ids() const {
    std::vector<std::int64_t> all;
    for (const auto& file : std::filesystem::directory_iterator(out)) {
      if (file.path().extension() != ".txt") continue;
      for (const std::string& line : lines_of(read_file(file))) all.push_back(std::stoll(line));
    }
    std::ranges::sort(all);
    return all;
  }

  /// Quick to ask, so that a kill can follow close on a batch.
  std::uintmax_t bytes() const {
    std::uintmax_t all = 0;
    for (const auto& file : std::filesystem::directory_iterator(out)) {
      if (file.path().extension() == ".txt") all += file.file_size();
    }
    return all;
  }

  void await_more_than(std::size_t count) const {
    EXPECT_TRUE(eventually([&] { return ids().size() > count; }));
  }

  void expect_each_id_once() const {
    std::vector<std::int64_t> expected(kWindows);
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_TRUE(ids() == expected);
  }

  std::filesystem::path in;
  std::filesystem::path out;
};

}  // namespace tine::test
