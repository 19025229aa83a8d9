#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tine::storm {

/// One field of a tuple: whatever JSON can hold.
class Value {
 public:
  using List = std::vector<Value>;
  using Map = std::map<std::string, Value, std::less<>>;
  /// A whole number is unsigned only if it is too large to be signed.
  using Variant = std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double,
                               std::string, List, Map>;

  Value() = default;
  Value(std::nullptr_t) {}
  template <std::integral T>
  Value(T number) {
    if constexpr (std::same_as<T, bool>) {
      held_ = number;
    } else if (std::unsigned_integral<T> && static_cast<std::int64_t>(number) < 0) {
      held_ = static_cast<std::uint64_t>(number);
    } else {
      held_ = static_cast<std::int64_t>(number);
    }
  }
  Value(double number) : held_(number) {}
  Value(const char* text) : held_(std::string(text)) {}
  Value(std::string_view text) : held_(std::string(text)) {}
  Value(std::string text) : held_(std::move(text)) {}
  Value(List list) : held_(std::move(list)) {}
  Value(Map map) : held_(std::move(map)) {}

  /// Throws tine::Error if it is not JSON.
  static Value parse(std::string_view json);
  std::string json() const;

  bool is_null() const { return held_.index() == 0; }
  const Variant& variant() const { return held_; }

  // Each throws tine::Error if it holds something else. Any number is a double.
  bool as_bool() const;
  std::int64_t as_int() const;
  double as_double() const;
  const std::string& as_string() const;
  const List& as_list() const;
  const Map& as_map() const;

  bool operator==(const Value& other) const;

 private:
  Variant held_;
};

using Values = Value::List;
using Fields = std::vector<std::string>;

/// Tasks are numbered from 1, through the components in the order of their names.
using TaskId = std::int32_t;

}  // namespace tine::storm

namespace tine::detail {

struct StreamShape {
  std::string component;
  std::string stream;
  storm::Fields fields;
};

struct StormAccess;

}  // namespace tine::detail

namespace tine::storm {

/// Values with names. A copy stands for the same tuple, so a bolt may keep one to ack it later.
class Tuple {
 public:
  /// Who emitted it.
  const std::string& component() const { return shape_->component; }
  const std::string& stream() const { return shape_->stream; }
  TaskId task() const { return task_; }
  bool is_tick() const { return task_ < 0; }

  const Fields& fields() const { return shape_->fields; }
  const Values& values() const { return values_; }
  /// These throw tine::Error if there is no such field.
  const Value& operator[](std::size_t index) const;
  const Value& operator[](std::string_view field) const;

  /// An object with a member for each field.
  std::string json() const;

 private:
  friend detail::StormAccess;

  Tuple(std::shared_ptr<const detail::StreamShape> shape, TaskId task, Values values,
        std::uint64_t id)
      : shape_(std::move(shape)), task_(task), values_(std::move(values)), id_(id) {}

  std::shared_ptr<const detail::StreamShape> shape_;
  TaskId task_;
  Values values_;
  std::uint64_t id_;
};

}  // namespace tine::storm
