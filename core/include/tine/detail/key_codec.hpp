#pragma once

#include "tine/detail/value_codec.hpp"

// The encoding of keys, in which byte order is value order. `last` says that nothing follows in
// the key, so text needs no terminator: a key that is one string is its own bytes.
namespace tine::detail {

void put_key_text(std::string& out, std::string_view text, bool last);
std::string read_key_text(ByteReader& in, bool last);
void put_key_real(std::string& out, double value);
double read_key_real(ByteReader& in);

inline void put_key_primitive(std::string& out, bool flag, bool /*last*/) {
  put_primitive(out, flag);
}
inline void put_key_primitive(std::string& out, std::int64_t number, bool /*last*/) {
  put_ordered_signed(out, number);
}
inline void put_key_primitive(std::string& out, std::uint64_t number, bool /*last*/) {
  put_ordered(out, number);
}
inline void put_key_primitive(std::string& out, double number, bool /*last*/) {
  put_key_real(out, number);
}
inline void put_key_primitive(std::string& out, std::string_view bytes, bool last) {
  put_key_text(out, bytes, last);
}
void put_key_primitive(std::string& out, const Decimal& number, bool last);

// The third argument only picks the function.
Decimal read_key_primitive(ByteReader& in, bool last, const Decimal&);
inline bool read_key_primitive(ByteReader& in, bool /*last*/, bool) { return in.byte() != 0; }
inline std::int64_t read_key_primitive(ByteReader& in, bool /*last*/, std::int64_t) {
  return in.ordered_signed();
}
inline std::uint64_t read_key_primitive(ByteReader& in, bool /*last*/, std::uint64_t) {
  return in.ordered();
}
inline double read_key_primitive(ByteReader& in, bool /*last*/, double) {
  return read_key_real(in);
}
inline std::string read_key_primitive(ByteReader& in, bool last, std::string_view) {
  return read_key_text(in, last);
}

template <class T>
void encode_key(const T& key, std::string& out, bool last = true) {
  if constexpr (IsScalar<T>) {
    put_key_primitive(out, ScalarOf<T>::to(key), last);
  } else if constexpr (std::same_as<T, const char*>) {
    put_key_text(out, key, last);
  } else if constexpr (Optional<T>) {
    put_primitive(out, key.has_value());
    if (key) encode_key(*key, out, last);
  } else if constexpr (Composite<T>) {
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
  static_assert(!std::same_as<T, std::string_view>,
                "tine: a struct that is a key must hold std::string, not std::string_view");
  if constexpr (std::same_as<T, std::string>) {
    key = read_key_text(in, last);
  } else if constexpr (IsScalar<T>) {
    key = ScalarOf<T>::from(read_key_primitive(in, last, typename ScalarOf<T>::Stored()));
  } else if constexpr (Optional<T>) {
    key.reset();
    if (in.byte() != 0) decode_key(in, key.emplace(), last);
  } else if constexpr (Composite<T>) {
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
