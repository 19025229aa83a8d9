#pragma once

#include <limits>
#include <variant>

#include "tine/detail/bytes.hpp"
#include "tine/detail/traits.hpp"

// The compact encoding of values. Schema::Kind gives the bytes of each family.
namespace tine::detail {

template <class T>
concept Span = kIsA<T, std::chrono::duration>;

template <class T>
constexpr void no_codec() {
  static_assert(kNever<T>,
                "tine: this type is stored or shuffled, so it needs a codec: add "
                "BOOST_DESCRIBE_STRUCT, or specialise tine::Codec");
}

template <class T, class Wide>
T narrowed(Wide wide) {
  const auto narrow = static_cast<T>(wide);
  if (static_cast<Wide>(narrow) != wide) throw_damaged("a number does not fit its type");
  return narrow;
}

template <class T>
void encode_value(const T& value, std::string& out) {
  if constexpr (HasCodec<T>) {
    std::string bytes;
    Codec<T>::encode(value, bytes);
    put_sized(out, bytes);
  } else if constexpr (std::same_as<T, std::monostate>) {
  } else if constexpr (std::is_enum_v<T>) {
    put_signed(out, static_cast<std::int64_t>(value));
  } else if constexpr (std::unsigned_integral<T>) {
    put_varint(out, value);
  } else if constexpr (std::integral<T>) {
    put_signed(out, value);
  } else if constexpr (std::floating_point<T>) {
    put_raw(out, static_cast<double>(value));
  } else if constexpr (Text<T>) {
    put_sized(out, value);
  } else if constexpr (std::same_as<T, Time>) {
    put_signed(out, value.time_since_epoch().count());
  } else if constexpr (Span<T>) {
    put_signed(out, Duration(value).count());
  } else if constexpr (Optional<T>) {
    out.push_back(static_cast<char>(value.has_value()));
    if (value) encode_value(*value, out);
  } else if constexpr (Tuple<T>) {
    std::apply([&](const auto&... part) { (encode_value(part, out), ...); }, value);
  } else if constexpr (Described<T>) {
    for_each_member<T>([&](auto member) { encode_value(value.*member.pointer, out); });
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
  if constexpr (HasCodec<T>) {
    value = Codec<T>::decode(in.sized());
  } else if constexpr (std::same_as<T, std::monostate>) {
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(in.signed_varint());
  } else if constexpr (std::unsigned_integral<T>) {
    value = narrowed<T>(in.varint());
  } else if constexpr (std::integral<T>) {
    value = narrowed<T>(in.signed_varint());
  } else if constexpr (std::floating_point<T>) {
    value = static_cast<T>(in.raw<double>());
  } else if constexpr (Text<T>) {
    value = in.sized();
  } else if constexpr (std::same_as<T, Time>) {
    value = Time(Duration(in.signed_varint()));
  } else if constexpr (Span<T>) {
    value = std::chrono::duration_cast<T>(Duration(in.signed_varint()));
  } else if constexpr (Optional<T>) {
    value.reset();
    if (in.byte() != 0) decode_value(in, value.emplace());
  } else if constexpr (Tuple<T>) {
    std::apply([&](auto&... part) { (decode_value(in, part), ...); }, value);
  } else if constexpr (requires { T::kMembersInFormat1; }) {
    // One of Tine's own structs, which has gained members at its end.
    std::size_t left = in.format() == 1 ? T::kMembersInFormat1 : ~std::size_t{0};
    for_each_member<T>([&](auto member) {
      if (left == 0) return;
      --left;
      decode_value(in, value.*member.pointer);
    });
  } else if constexpr (Described<T>) {
    for_each_member<T>([&](auto member) { decode_value(in, value.*member.pointer); });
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
