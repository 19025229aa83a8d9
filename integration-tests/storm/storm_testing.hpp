#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "process.hpp"
#include "tine/storm/tuple.hpp"

namespace tine::test {

inline const Words kGroupingsJob{"storm-job", "run",         "--param",          "job=groupings",
                                 "--sink",    "out=stdout:", "--until-caught-up"};

/// What the job `groupings` printed: where each of its 400 numbers went.
class Routes {
 public:
  using Numbers = std::multiset<std::int64_t>;

  explicit Routes(const std::string& output) {
    for (const std::string& line : lines_of(output)) {
      const storm::Value::Map row = storm::Value::parse(line).as_map();
      rows_[row.at("by").as_string()].push_back(row);
    }
  }

  /// The distinct values of one field, for each value of another.
  std::map<std::string, std::set<std::string>> spread(const std::string& bolt, const char* of,
                                                      const char* over) const {
    std::map<std::string, std::set<std::string>> all;
    for (const auto& row : rows_.at(bolt)) all[row.at(of).json()].insert(row.at(over).json());
    return all;
  }

  /// Checks all that holds whatever the threads and workers.
  void expect_as_documented() const {
    using testing::_;
    using testing::Each;
    using testing::ElementsAre;
    using testing::Pair;
    using testing::SizeIs;
    const Numbers all = where([](auto) { return true; });
    for (const char* bolt : {"shuffle", "local", "far", "fields", "partial", "direct", "ack"}) {
      EXPECT_EQ(numbers(bolt), all) << bolt;
    }
    EXPECT_EQ(numbers("fail"), where([](auto n) { return n % 7 == 0; }));

    for (std::int64_t task = 0; task < 4; ++task) {
      for (const char* bolt : {"shuffle", "local", "far"}) {
        EXPECT_EQ(numbers(bolt, task).size(), 100) << bolt;
      }
      EXPECT_EQ(numbers("all", task), all);
      EXPECT_EQ(numbers("global", task), task == 0 ? all : Numbers());
      EXPECT_EQ(numbers("direct", task), where([&](auto n) { return n % 3 == task; }));
      EXPECT_EQ(numbers("custom", task),
                where([&](auto n) { return n % 5 != 0 && (task == 3 || n % 2 == task); }));
      // Half of the numbers have one key.
      EXPECT_LT(numbers("partial", task).size(), 150);
    }
    EXPECT_THAT(spread("local", "local", "by"), ElementsAre(Pair("true", _)));
    EXPECT_THAT(spread("far", "thread", "task"), ElementsAre(Pair(_, SizeIs(4))));
    EXPECT_THAT(spread("fields", "key", "task"), Each(Pair(_, SizeIs(1))));
    EXPECT_THAT(spread("fields", "task", "key"), SizeIs(4));
    EXPECT_THAT(spread("fields", "task", "thread"), Each(Pair(_, SizeIs(1))));
    EXPECT_THAT(spread("partial", "key", "task"), Each(Pair(_, SizeIs(testing::Le(2)))));
    EXPECT_THAT(spread("partial", "key", "task").at("\"hot\""), SizeIs(2));
  }

 private:
  static Numbers where(const std::function<bool(std::int64_t)>& holds) {
    Numbers some;
    for (std::int64_t n = 0; n < 400; ++n) {
      if (holds(n)) some.insert(n);
    }
    return some;
  }

  Numbers numbers(const std::string& bolt, std::optional<std::int64_t> task = {}) const {
    Numbers got;
    for (const auto& row : rows_.at(bolt)) {
      if (!task || row.at("task").as_int() == task) got.insert(row.at("n").as_int());
    }
    return got;
  }

  std::map<std::string, std::vector<storm::Value::Map>> rows_;
};

/// Puts a Python that has pystorm first on the PATH.
inline void use_pystorm() {
  const std::string home = TINE_BIN_DIR "/../pystorm";
  output_of({TINE_SOURCE_DIR "/scripts/pystorm", home});
  setenv("PATH", (home + "/bin:" + std::getenv("PATH")).c_str(), 1);
}

/// A pystorm word count. Each of its components halts once while it holds tuples, and leaves its
/// process id in a link of its name, unless that exists.
inline Words halting_job(const Scratch& scratch) {
  return {"tine",
          "run",
          TINE_SOURCE_DIR "/integration-tests/storm/killed.yaml",
          "--until-caught-up",
          "--param",
          "scratch=" + scratch.path().string()};
}

/// Where each word stands, as SENTENCE.WORD.
using Places = std::map<std::string, std::set<std::string>>;

/// Its input.
inline Places write_sentences(const Scratch& scratch) {
  Places model;
  std::string input;
  for (int sentence = 0; sentence < 600; ++sentence) {
    const Words words{"every", fmt::format("süß-{}", sentence % 23), fmt::format("w{}", sentence)};
    for (std::size_t at = 0; at < words.size(); ++at) {
      model[words[at]].insert(fmt::format("{}.{}", sentence, at));
      input += words[at] + (at == 2 ? "\n" : " ");
    }
  }
  append_file(scratch / "input", input);
  return model;
}

inline Places places_in(const std::string& output) {
  Places counted;
  for (const std::string& line : lines_of(output)) {
    const storm::Value::Map row = storm::Value::parse(line).as_map();
    for (const storm::Value& place : row.at("places").as_list()) {
      counted[row.at("word").as_string()].insert(place.as_string());
    }
  }
  return counted;
}

}  // namespace tine::test
