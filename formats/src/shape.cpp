#include "tine/detail/shape.hpp"

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <deque>
#include <map>
#include <typeindex>

namespace tine::detail {

class Shapes {
 public:
  std::deque<Shape> all;
  std::map<std::type_index, Shape> structs;
};

Shape& add_shape(Shapes& all, ValueKind kind, std::string_view member, const Field& field) {
  return all.all.emplace_back(
      Shape{.kind = kind, .member = std::string(member), .unit = field.unit, .scale = field.scale});
}

Shape& shape_of_struct(Shapes& all, const std::type_info& type) {
  return all.structs.try_emplace(type, Shape{ValueKind::structure}).first->second;
}

/// Leaves out templates' arguments, and the functions and unnamed namespaces around the type.
void name_shape(Shape& shape, const std::type_info& type) {
  int depth = 0;
  for (const char letter : boost::core::demangle(type.name())) {
    if (letter == '<' || letter == '(' || letter == '{' || letter == '[') ++depth;
    if (depth == 0 && (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_')) {
      shape.name += letter;
    }
    if (depth == 0 && letter == ':' && !shape.name.empty() && shape.name.back() != '.')
      shape.name += '.';
    if (depth == 1 && letter == ')') shape.name.clear();
    if (letter == '>' || letter == ')' || letter == '}' || letter == ']') --depth;
  }
  if (shape.name.empty() || shape.name.back() == '.') shape.name += "Unnamed";
}

void add_part(Shape& whole, const Shape& part) { whole.parts.push_back({&part}); }

void add_field(Shape& whole, Shape& part, std::string_view name, const Field& field,
               const std::string* initial) {
  ShapePart& added = whole.parts.emplace_back(ShapePart{&part, std::string(name)});
  for (const std::string_view alias : field.aliases) {
    if (!alias.empty()) added.aliases.emplace_back(alias);
  }
  if (initial != nullptr) added.initial = *initial;
  if (part.kind == ValueKind::enumeration) part.fallback = added.initial;
}

void add_enumerator(Shape& shape, std::string_view name, std::int64_t number) {
  shape.enumerators.emplace_back(name, number);
}

std::shared_ptr<const Shape> make_shape(const std::function<const Shape&(Shapes&)>& build) {
  const auto all = std::make_shared<Shapes>();
  return {all, &build(*all)};
}

}  // namespace tine::detail
