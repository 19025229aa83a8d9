#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <variant>

#include "tine/detail/json_shapes.hpp"

namespace tine::detail {

/// The most arrays and objects that may lie one inside another.
inline constexpr std::size_t kMaxJsonDepth = 128;
inline constexpr std::size_t kMaxJsonFields = 256;

/// A parsed value and the path that leads to it.
struct JsonNode;

/// Reads a node into `target`, whose type only the function knows.
using JsonRead = void (*)(const JsonNode& node, void* target);

struct JsonField {
  std::string_view name;
  JsonRead read;
  std::string_view member;
  bool required;
  std::optional<TimeUnit> unit;
  const decltype(Field::aliases)* aliases = nullptr;
};

enum class JsonKind { null, boolean, number, string, array, object };
JsonKind json_kind(const JsonNode& node);
/// The one that it is read as, of a node that `json_struct` gives.
const JsonField& json_field(const JsonNode& node);
/// Throws an Error that names the node's path.
[[noreturn]] void json_refuse(const JsonNode& node, std::string_view cause);

// Where a node is not what is asked for, each of these throws an Error that names its path.
bool json_is_null(const JsonNode& node);
void json_null(const JsonNode& node);
bool json_bool(const JsonNode& node);
std::int64_t json_signed(const JsonNode& node, std::int64_t min, std::int64_t max);
std::uint64_t json_unsigned(const JsonNode& node, std::uint64_t max);
double json_double(const JsonNode& node, double max);
std::string_view json_string(const JsonNode& node);
std::string json_base64(const JsonNode& node);
Time json_time(const JsonNode& node);
Timestamp json_timestamp(const JsonNode& node);
Date json_date(const JsonNode& node);
Decimal json_decimal(const JsonNode& node);
/// As it was written.
std::string_view json_number_text(const JsonNode& node);
/// Reads the node with the first of these that takes it.
void json_any_of(const JsonNode& node, std::span<const JsonRead> choices, void* target);
/// The index of the node's string among `names`.
std::size_t json_choice(const JsonNode& node, std::span<const std::string_view> names);
void json_array(const JsonNode& node, JsonRead item, void* target);
void json_tuple(const JsonNode& node, std::span<const JsonRead> items, void* target);
void json_struct(const JsonNode& node, std::span<const JsonField> fields, void* target);
/// Gives `entry` each value of an object. The next two read such a value's key.
void json_object(const JsonNode& node, JsonRead entry, void* target);
std::string_view json_key(const JsonNode& entry);
void json_number_key(const JsonNode& entry, JsonRead read, void* target);
[[noreturn]] void json_repeated_key(const JsonNode& entry);

template <class T>
void read_json(const JsonNode& node, T& value);

template <class T>
void read_json_erased(const JsonNode& node, void* target) {
  read_json(node, *static_cast<T*>(target));
}

template <class T, class Member>
void read_json_member(const JsonNode& node, void* target) {
  read_json(node, static_cast<T*>(target)->*Member::pointer);
}

template <class T, std::size_t kIndex>
void read_json_part(const JsonNode& node, void* target) {
  read_json(node, std::get<kIndex>(*static_cast<T*>(target)));
}

template <class T, std::size_t kIndex>
void read_json_choice(const JsonNode& node, void* target) {
  read_json(node, static_cast<T*>(target)->template emplace<kIndex>());
}

template <class T>
void read_json_item(const JsonNode& node, void* target) {
  T& all = *static_cast<T*>(target);
  if constexpr (Mapping<T>) {
    std::pair<typename T::key_type, typename T::mapped_type> entry{};
    if constexpr (!JsonObjectMap<T>) {
      read_json(node, entry);
    } else if constexpr (std::same_as<typename T::key_type, std::string>) {
      entry.first = json_key(node);
      read_json(node, entry.second);
    } else {
      json_number_key(node, read_json_erased<typename T::key_type>, &entry.first);
      read_json(node, entry.second);
    }
    const auto before = all.size();
    all.insert(all.end(), std::move(entry));
    if (all.size() == before) json_repeated_key(node);
  } else {
    typename T::value_type item{};
    read_json(node, item);
    all.insert(all.end(), std::move(item));
  }
}

template <class T, template <class...> class List, class... Member>
constexpr auto json_fields(List<Member...> /*members*/) {
  static_assert(sizeof...(Member) <= kMaxJsonFields, "tine: this struct has too many members");
  return std::array<JsonField, sizeof...(Member)>{JsonField{
      kFieldName<Member>, read_json_member<T, Member>, Member::name, kIsRequired<T, Member>,
      unit_of<T, Member>(), &tine::field<Member::pointer>.aliases}...};
}

template <class T>
void read_json(const JsonNode& node, T& value) {
  if constexpr (HasCodec<T>) {
    value = Codec<T>::decode(json_base64(node));
  } else if constexpr (std::same_as<T, bool>) {
    value = json_bool(node);
  } else if constexpr (std::signed_integral<T>) {
    value = static_cast<T>(
        json_signed(node, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  } else if constexpr (std::unsigned_integral<T>) {
    value = static_cast<T>(json_unsigned(node, std::numeric_limits<T>::max()));
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    value = static_cast<T>(json_double(node, std::numeric_limits<T>::max()));
  } else if constexpr (std::same_as<T, std::string>) {
    value = json_string(node);
  } else if constexpr (std::same_as<T, std::string_view>) {
    static_assert(kNever<T>,
                  "tine: JSON cannot be read into a std::string_view, which would outlive the "
                  "unescaped text; use std::string");
  } else if constexpr (std::is_enum_v<T>) {
    if constexpr (NamedEnum<T>) {
      value = Enumerators<T>::values[json_choice(node, Enumerators<T>::names)];
    } else {
      std::underlying_type_t<T> number{};
      read_json(node, number);
      value = static_cast<T>(number);
    }
  } else if constexpr (std::same_as<T, Time>) {
    value = json_time(node);
  } else if constexpr (std::same_as<T, Timestamp>) {
    value = json_timestamp(node);
  } else if constexpr (std::same_as<T, Date>) {
    value = json_date(node);
  } else if constexpr (std::same_as<T, Decimal>) {
    value = json_decimal(node);
  } else if constexpr (std::same_as<T, Bytes>) {
    value.data = json_base64(node);
  } else if constexpr (Span<T>) {
    typename T::rep count{};
    read_json(node, count);
    value = T(count);
  } else if constexpr (IsScalar<T> && !std::floating_point<T>) {
    Owned<typename Scalar<T>::Stored> stored{};
    read_json(node, stored);
    value = Scalar<T>::from(stored);
  } else if constexpr (std::same_as<T, std::monostate>) {
    json_null(node);
  } else if constexpr (Optional<T>) {
    value.reset();
    if (!json_is_null(node)) read_json(node, value.emplace());
  } else if constexpr (Tuple<T>) {
    static constexpr auto kParts = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::array<JsonRead, sizeof...(kIndex)>{read_json_part<T, kIndex>...};
    }(std::make_index_sequence<std::tuple_size_v<T>>());
    json_tuple(node, kParts, &value);
  } else if constexpr (Variant<T>) {
    static constexpr auto kChoices = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::array<JsonRead, sizeof...(kIndex)>{read_json_choice<T, kIndex>...};
    }(std::make_index_sequence<std::variant_size_v<T>>());
    json_any_of(node, kChoices, &value);
  } else if constexpr (Described<T>) {
    static constexpr auto kFields = json_fields<T>(checked_members<T>());
    json_struct(node, kFields, &value);
  } else if constexpr (Mapping<T> || Collection<T>) {
    value.clear();
    (JsonObjectMap<T> ? json_object : json_array)(node, read_json_item<T>, &value);
  } else {
    static_assert(kNever<T>,
                  "tine: this type has no JSON form; describe it with BOOST_DESCRIBE_STRUCT, or "
                  "give it a tine::Codec");
  }
}

/// Keeps its buffers from one text to the next. A copy shares nothing with its original.
class JsonParser {
 public:
  JsonParser();
  JsonParser(const JsonParser& other);
  JsonParser& operator=(const JsonParser& /*other*/) { return *this; }
  ~JsonParser();

  /// Only `anyone` may give a time in another unit by mistake. Another release may lack members.
  enum class Writer { anyone, tine, any_release };

  /// Checks the structure of all of `text`, and the values that T takes. Throws Error.
  template <class T>
  T parse(std::string_view text, Writer writer = Writer::anyone) {
    T value{};
    parse(text, writer, read_json_erased<T>, &value);
    return value;
  }

  void parse(std::string_view text, Writer writer, JsonRead read, void* target);

 private:
  struct Buffers;
  std::unique_ptr<Buffers> buffers_;
};

/// Reads what `write_json` wrote.
template <class T>
T from_own_json(std::string_view text) {
  return JsonParser().parse<T>(text, JsonParser::Writer::tine);
}

/// For a job's reply. What the job's release does not have yet is left empty.
template <class T>
T from_reply_json(std::string_view text) {
  return JsonParser().parse<T>(text, JsonParser::Writer::any_release);
}

}  // namespace tine::detail
