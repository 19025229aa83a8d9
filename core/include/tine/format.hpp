#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "tine/record.hpp"

namespace tine {

/// How a source's bytes become values. Each thread has its own copy. `decode` is given only
/// records that have a value; if it throws, the record is a bad record. What it returns may point
/// into the record. A format may also have `void configure(SourceOptions&) const`.
template <class F>
concept SourceFormat = std::copy_constructible<F> && requires(F format, const RawRecord& record) {
  typename F::Value;
  { format.decode(record) } -> std::same_as<typename F::Value>;
};

/// How values become a sink's bytes. Each thread has its own copy. `encode` appends to `out`; if it
/// throws, the record that the value came from is a bad record.
template <class F, class T>
concept SinkFormat =
    std::copy_constructible<F> &&
    requires(F format, const T& value, std::string& out) { format.encode(value, out); };

}  // namespace tine
