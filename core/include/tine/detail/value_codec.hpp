#pragma once

#include <limits>

#include "tine/detail/scalar.hpp"

// The compact encoding of values. ValueKind and Primitive give the bytes.
namespace tine::detail {

template <class T>
constexpr void no_codec() {
  static_assert(kNever<T>,
                "tine: this type is stored or shuffled, so it needs a codec: add "
                "BOOST_DESCRIBE_STRUCT, or specialise tine::Codec");
}

inline void put_primitive(std::string& out, bool flag) { out.push_back(static_cast<char>(flag)); }
inline void put_primitive(std::string& out, std::int64_t number) { put_signed(out, number); }
inline void put_primitive(std::string& out, std::uint64_t number) { put_varint(out, number); }
inline void put_primitive(std::string& out, double number) { put_raw(out, number); }
inline void put_primitive(std::string& out, std::string_view bytes) { put_sized(out, bytes); }
void put_primitive(std::string& out, const Decimal& number);

inline void read_primitive(ByteReader& in, bool& flag) {
  const std::uint8_t byte = in.byte();
  if (byte > 1) throw_damaged("a number does not fit its type");
  flag = byte != 0;
}
inline void read_primitive(ByteReader& in, std::int64_t& number) { number = in.signed_varint(); }
inline void read_primitive(ByteReader& in, std::uint64_t& number) { number = in.varint(); }
inline void read_primitive(ByteReader& in, double& number) { number = in.raw<double>(); }
inline void read_primitive(ByteReader& in, std::string_view& bytes) { bytes = in.sized(); }
void read_primitive(ByteReader& in, Decimal& number);

/// Which of so many alternatives follows.
inline std::size_t read_choice(ByteReader& in, std::size_t count) {
  const std::uint64_t index = in.varint();
  if (index >= count) throw_damaged("a variant holds none of its types");
  return index;
}

template <class T>
void encode_value(const T& value, std::string& out) {
  if constexpr (IsScalar<T>) {
    put_primitive(out, ScalarOf<T>::to(value));
  } else if constexpr (Optional<T>) {
    put_primitive(out, value.has_value());
    if (value) encode_value(*value, out);
  } else if constexpr (Composite<T>) {
    for_each_part(value, [&](const auto& part, bool /*is_last*/) { encode_value(part, out); });
  } else if constexpr (Variant<T>) {
    put_varint(out, value.index());
    std::visit([&](const auto& held) { encode_value(held, out); }, value);
  } else if constexpr (Mapping<T> || Collection<T>) {
    put_varint(out, value.size());
    for (const typename T::value_type& element : value) encode_value(element, out);
  } else {
    no_codec<T>();
  }
}

/// A std::string_view in `value` points into the reader's bytes.
template <class T>
void decode_value(ByteReader& in, T& value) {
  if constexpr (IsScalar<T>) {
    typename ScalarOf<T>::Stored stored{};
    read_primitive(in, stored);
    value = ScalarOf<T>::from(stored);
  } else if constexpr (Optional<T>) {
    value.reset();
    if (in.byte() != 0) decode_value(in, value.emplace());
  } else if constexpr (requires { T::kMembersInFormat1; }) {
    // One of Tine's own structs, which has gained members at its end.
    std::size_t left = in.format() == 1 ? T::kMembersInFormat1 : ~std::size_t{0};
    for_each_part(value, [&](auto& part, bool /*is_last*/) {
      if (left == 0) return;
      --left;
      decode_value(in, part);
    });
  } else if constexpr (Composite<T>) {
    for_each_part(value, [&](auto& part, bool /*is_last*/) { decode_value(in, part); });
  } else if constexpr (Variant<T>) {
    constexpr std::size_t kCount = std::variant_size_v<T>;
    boost::mp11::mp_with_index<kCount>(
        read_choice(in, kCount), [&](auto at) { decode_value(in, value.template emplace<at>()); });
  } else if constexpr (Mapping<T>) {
    value.clear();
    for (std::uint64_t left = in.varint(); left > 0; --left) {
      std::pair<typename T::key_type, typename T::mapped_type> entry;
      decode_value(in, entry);
      value.insert(value.end(), std::move(entry));
    }
  } else if constexpr (Collection<T>) {
    value.clear();
    for (std::uint64_t left = in.varint(); left > 0; --left) {
      typename T::value_type element{};
      decode_value(in, element);
      value.insert(value.end(), std::move(element));
    }
  } else {
    no_codec<T>();
  }
}

template <class T>
T read_value(ByteReader& in) {
  T value{};
  decode_value(in, value);
  return value;
}

/// Decodes the value at the front of `bytes`.
template <class T>
T decoded(std::string_view bytes, std::uint8_t format = kLatestFormat) {
  ByteReader in(bytes, format);
  return read_value<T>(in);
}

template <class T>
std::string encoded(const T& value) {
  std::string out;
  encode_value(value, out);
  return out;
}

/// T with its views turned into strings: the type in which a key or value outlives its batch.
template <class T>
struct Owning {
  using type = T;
};
template <class T>
using Owned = typename Owning<std::remove_cvref_t<T>>::type;
template <>
struct Owning<std::string_view> {
  using type = std::string;
};
template <>
struct Owning<const char*> {
  using type = std::string;
};
template <class T>
struct Owning<std::optional<T>> {
  using type = std::optional<Owned<T>>;
};
template <class A, class B>
struct Owning<std::pair<A, B>> {
  using type = std::pair<Owned<A>, Owned<B>>;
};
template <class... Ts>
struct Owning<std::tuple<Ts...>> {
  using type = std::tuple<Owned<Ts>...>;
};

}  // namespace tine::detail
