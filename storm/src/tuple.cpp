#include "tine/storm/tuple.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tine/detail/json_document.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/error.hpp"
#include "tuple_bytes.hpp"

namespace tine::storm {
namespace {

template <class T>
const T& expect(const Value& value, std::string_view wanted) {
  if (const T* held = std::get_if<T>(&value.variant())) return *held;
  throw Error(fmt::format("expected {}, but found {}", wanted, detail::excerpt(value.json())));
}

Value value_of(simdjson::dom::element element) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::ARRAY: {
      Values list;
      for (const simdjson::dom::element item : simdjson::dom::array(element)) {
        list.push_back(value_of(item));
      }
      return list;
    }
    case Type::OBJECT: {
      Value::Map map;
      for (const auto [key, member] : simdjson::dom::object(element)) {
        map.insert_or_assign(std::string(key), value_of(member));
      }
      return map;
    }
    case Type::INT64:
      return element.get_int64().value();
    case Type::UINT64:
      return element.get_uint64().value();
    case Type::DOUBLE:
      return element.get_double().value();
    case Type::STRING:
      return element.get_string().value();
    case Type::BOOL:
      return element.get_bool().value();
    default:
      return {};
  }
}

void put_member(std::string_view name, const Value& value, std::string& out) {
  detail::write_json_string(name, out);
  out += ':';
  put_json(value, out);
  out += ',';
}

}  // namespace

void refuse_depth() {
  throw Error(fmt::format("a value is nested more than {} levels deep", detail::kMaxJsonDepth));
}

void put_json(const Values& values, std::string& out) {
  out += '[';
  for (const Value& value : values) {
    put_json(value, out);
    out += ',';
  }
  detail::close_json(']', out);
}

void put_json(const Value& value, std::string& out) {
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::same_as<T, Values>) {
          put_json(held, out);
        } else if constexpr (std::same_as<T, Value::Map>) {
          out += '{';
          for (const auto& [name, member] : held) put_member(name, member, out);
          detail::close_json('}', out);
        } else if constexpr (std::is_null_pointer_v<T>) {
          out += "null";
        } else {
          const std::size_t start = out.size();
          detail::dump_json(held, out);
          // Without a point, it would come back as a whole number.
          if (std::same_as<T, double> && out.find_first_of(".e\"", start) == out.npos) out += ".0";
        }
      },
      value.variant());
}

Value Value::parse(std::string_view json) {
  thread_local detail::JsonDocument document;
  simdjson::dom::element root;
  const auto failure = document.parse(json).get(root);
  if (failure == simdjson::DEPTH_ERROR) refuse_depth();
  if (detail::is_number_error(failure)) {
    throw Error(detail::excerpt(json) + " has a number that is malformed or passes 64 bits");
  }
  if (failure != simdjson::SUCCESS) {
    throw Error(
        fmt::format("{} is not JSON: {}", detail::excerpt(json), simdjson::error_message(failure)));
  }
  return value_of(root);
}

std::string Value::json() const {
  std::string out;
  put_json(*this, out);
  return out;
}

bool Value::as_bool() const { return expect<bool>(*this, "true or false"); }
std::int64_t Value::as_int() const { return expect<std::int64_t>(*this, "a whole number"); }
const std::string& Value::as_string() const { return expect<std::string>(*this, "a string"); }
const Value::List& Value::as_list() const { return expect<List>(*this, "a list"); }
const Value::Map& Value::as_map() const { return expect<Map>(*this, "an object"); }

double Value::as_double() const {
  if (const auto* whole = std::get_if<std::int64_t>(&held_)) return static_cast<double>(*whole);
  if (const auto* large = std::get_if<std::uint64_t>(&held_)) return static_cast<double>(*large);
  return expect<double>(*this, "a number");
}

bool Value::operator==(const Value& other) const { return held_ == other.held_; }

const Value& Tuple::operator[](std::size_t index) const {
  if (index < values_.size()) return values_[index];
  throw Error(fmt::format("a tuple from \"{}\" has no field {}; its fields are: {}", component(),
                          index, fmt::join(fields(), ", ")));
}

const Value& Tuple::operator[](std::string_view field) const {
  const auto found = std::ranges::find(fields(), field);
  if (found != fields().end()) return values_[static_cast<std::size_t>(found - fields().begin())];
  throw Error(fmt::format("a tuple from \"{}\" has no field \"{}\"; its fields are: {}",
                          component(), field, fmt::join(fields(), ", ")));
}

std::string Tuple::json() const {
  std::string out = "{";
  for (std::size_t at = 0; at < values_.size(); ++at) put_member(fields()[at], values_[at], out);
  detail::close_json('}', out);
  return out;
}

}  // namespace tine::storm
