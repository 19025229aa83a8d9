#pragma once

#include "tine/detail/bytes.hpp"
#include "tine/storm/tuple.hpp"

namespace tine::storm {

/// Names a tuple to the task that was given it.
using TupleId = std::uint64_t;

/// Throws an Error for a value that is nested deeper than JSON may be.
[[noreturn]] void refuse_depth();

// For shuffles. These bytes are never stored.
void put_values(const Values& values, std::string& out);
Values read_values(detail::ByteReader& in);

/// As encode_key would encode it, so that a fields grouping and a State agree on a key's task.
void put_key(const Value& value, bool last, std::string& out);

void put_json(const Value& value, std::string& out);
void put_json(const Values& values, std::string& out);

}  // namespace tine::storm

struct tine::detail::StormAccess {
  static storm::Tuple tuple(std::shared_ptr<const StreamShape> shape, storm::TaskId task,
                            storm::Values values, storm::TupleId id = 0) {
    return {std::move(shape), task, std::move(values), id};
  }
  static storm::TupleId id(const storm::Tuple& tuple) { return tuple.id_; }
  static const auto& graph(const auto& builder) { return *builder.graph_; }
};
