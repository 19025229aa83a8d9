#pragma once

#include <functional>
#include <memory>
#include <span>

#include "tine/detail/schema.hpp"

namespace tine::detail {

/// A job's function from one type to another, on their encodings. It appends.
struct ValueFunction {
  Schema from;
  Schema to;
  std::function<void(std::string_view value, std::string& out)> call;
};

struct ConversionRules {
  /// A field that is gone is no misfit.
  bool discards = false;
  /// Each is applied at the outermost places that have its two types, except that within a value it
  /// leaves alone all but structs and codecs unless their type changes. Of a struct, it may take
  /// and give just some fields.
  std::span<const ValueFunction> functions;
  /// If there are functions: set for each one that is applied somewhere.
  std::vector<bool>* used = nullptr;
};

/// Rewrites encoded values from one schema to another. Fields match by name, and new ones take
/// their defaults.
class Conversion {
 public:
  /// Throws tine::Error, naming the first place that does not fit.
  Conversion(const Schema& from, const Schema& to, const ConversionRules& rules = {});

  /// Reads one value, and appends it. Without functions, it is safe on any thread.
  void apply(ByteReader& in, std::string& out) const;

  struct Step;

 private:
  std::shared_ptr<const Step> root_;
};

/// Why values of `from` cannot be read as `to`, or nothing.
std::string value_misfit(const Schema& from, const Schema& to);
/// The same for keys, which cannot be converted as they are read.
std::string key_misfit(const Schema& from, const Schema& to);

}  // namespace tine::detail
