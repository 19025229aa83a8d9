#pragma once

#include <functional>

#include "child.hpp"

namespace tine::bench {

struct Lines {
  std::int64_t count = 0;
  std::function<std::string(std::int64_t number)> line;
};

/// Input on which one batch, or one key, would have unbounded work.
struct Surge {
  std::string name;
  /// The executable and its flags. OUT at the end of one stands for the output file.
  Words command;
  /// By source.
  std::vector<std::pair<std::string, Lines>> input;
  /// In any order. With no `line`, only their count is checked.
  Lines output;
  /// If set, the output is the dump of this state.
  std::string state;
  /// A run that is not measured reads this first.
  std::vector<std::pair<std::string, Lines>> earlier;
  int memory_mib = 256;
  /// Set if the records are large, and their number does not change with the size.
  double record_mib = 0;
};

/// `size` is the number of keys of the largest.
std::vector<Surge> surges_of(std::int64_t size);

}  // namespace tine::bench
