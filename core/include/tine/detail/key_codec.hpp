#pragma once

#include "tine/detail/value_codec.hpp"

// The encoding of keys, in which byte order is value order. `last` says that nothing follows in
// the key, so text needs no terminator: a key that is one string is its own bytes.
namespace tine::detail {

void put_key_text(std::string& out, std::string_view text, bool last);
std::string read_key_text(ByteReader& in, bool last);
void put_key_real(std::string& out, double value);
double read_key_real(ByteReader& in);

/// Calls `visit(part, is_last)` on each part of a tuple or described struct.
template <class T, class Visit>
void for_each_part(T& whole, Visit visit) {
  using Plain = std::remove_const_t<T>;
  std::size_t seen = 0;
  if constexpr (Tuple<Plain>) {
    std::apply([&](auto&... part) { (visit(part, ++seen == sizeof...(part)), ...); }, whole);
  } else {
    for_each_member<Plain>([&](auto member) {
      visit(whole.*member.pointer, ++seen == boost::mp11::mp_size<Members<Plain>>::value);
    });
  }
}

template <class T>
void encode_key(const T& key, std::string& out, bool last = true) {
  if constexpr (HasCodec<T>) {
    std::string bytes;
    Codec<T>::encode(key, bytes);
    put_key_text(out, bytes, last);
  } else if constexpr (std::same_as<T, std::monostate>) {
  } else if constexpr (std::same_as<T, bool>) {
    out.push_back(static_cast<char>(key));
  } else if constexpr (std::unsigned_integral<T>) {
    put_ordered(out, key);
  } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
    put_ordered_signed(out, static_cast<std::int64_t>(key));
  } else if constexpr (std::floating_point<T>) {
    put_key_real(out, key);
  } else if constexpr (Text<T> || std::same_as<T, const char*>) {
    put_key_text(out, key, last);
  } else if constexpr (std::same_as<T, Time>) {
    put_ordered_signed(out, key.time_since_epoch().count());
  } else if constexpr (Span<T>) {
    put_ordered_signed(out, Duration(key).count());
  } else if constexpr (Optional<T>) {
    out.push_back(static_cast<char>(key.has_value()));
    if (key) encode_key(*key, out, last);
  } else if constexpr (Tuple<T> || Described<T>) {
    for_each_part(key, [&](const auto& part, bool end) { encode_key(part, out, last && end); });
  } else if constexpr (Collection<T>) {
    static_assert(
        !requires { typename T::hasher; }, "tine: an unordered set cannot be a key");
    for (const typename T::value_type& element : key) {
      out.push_back(1);
      encode_key(element, out, false);
    }
    out.push_back(0);
  } else {
    static_assert(kNever<T>,
                  "tine: a key must be a number, string, time, enum, optional, tuple or described "
                  "struct, or have a tine::Codec");
  }
}

template <class T>
void decode_key(ByteReader& in, T& key, bool last = true) {
  if constexpr (HasCodec<T>) {
    key = Codec<T>::decode(read_key_text(in, last));
  } else if constexpr (std::same_as<T, std::monostate>) {
  } else if constexpr (std::same_as<T, bool>) {
    key = in.byte() != 0;
  } else if constexpr (std::unsigned_integral<T>) {
    key = narrowed<T>(in.ordered());
  } else if constexpr (std::integral<T>) {
    key = narrowed<T>(in.ordered_signed());
  } else if constexpr (std::is_enum_v<T>) {
    key = static_cast<T>(in.ordered_signed());
  } else if constexpr (std::floating_point<T>) {
    key = static_cast<T>(read_key_real(in));
  } else if constexpr (Text<T>) {
    static_assert(std::same_as<T, std::string>,
                  "tine: a struct that is a key must hold std::string, not std::string_view");
    key = read_key_text(in, last);
  } else if constexpr (std::same_as<T, Time>) {
    key = Time(Duration(in.ordered_signed()));
  } else if constexpr (Span<T>) {
    key = std::chrono::duration_cast<T>(Duration(in.ordered_signed()));
  } else if constexpr (Optional<T>) {
    key.reset();
    if (in.byte() != 0) decode_key(in, key.emplace(), last);
  } else if constexpr (Tuple<T> || Described<T>) {
    for_each_part(key, [&](auto& part, bool end) { decode_key(in, part, last && end); });
  } else if constexpr (Collection<T>) {
    key.clear();
    while (in.byte() != 0) {
      typename T::value_type element{};
      decode_key(in, element, false);
      key.insert(key.end(), std::move(element));
    }
  }
}

template <class T>
std::string encoded_key(const T& key, bool last = true) {
  std::string out;
  encode_key(key, out, last);
  return out;
}

template <class T>
T decoded_key(std::string_view bytes, bool last = true) {
  ByteReader in(bytes);
  T key{};
  decode_key(in, key, last);
  return key;
}

}  // namespace tine::detail
