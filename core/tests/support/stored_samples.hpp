#pragma once

#include <limits>
#include <map>
#include <random>
#include <set>

#include "tine/detail/key_codec.hpp"
#include "tine/detail/schema.hpp"

// Types that cover every kind of schema, and seeded values of them that often collide or lie at
// an edge.
namespace tine::samples {

enum class Side { sell = -1, buy = 4 };
BOOST_DESCRIBE_ENUM(Side, sell, buy)

struct Blob {
  std::string bytes;
  auto operator<=>(const Blob&) const = default;
};

struct Order {
  std::string trader;
  std::optional<std::int32_t> lot;
  Side side = Side::buy;
  Time at;
  std::string note;
  auto operator<=>(const Order&) const = default;
};
BOOST_DESCRIBE_STRUCT(Order, (), (trader, lot, side, at, note))

}  // namespace tine::samples

template <>
struct tine::Codec<tine::samples::Blob> {
  static constexpr std::string_view name = "blob";
  static void encode(const samples::Blob& blob, std::string& out) { out += blob.bytes; }
  static samples::Blob decode(std::string_view bytes) { return {std::string(bytes)}; }
};

namespace tine::samples {

class Sampler {
 public:
  template <class T>
  T make() {
    T value{};
    fill(value);
    return value;
  }

 private:
  template <class T>
  T one_of(std::initializer_list<T> all) {
    return all.begin()[random_() % all.size()];
  }

  template <class T>
  void fill(T& value) {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::same_as<T, Blob>) {
      fill(value.bytes);
    } else if constexpr (std::same_as<T, bool>) {
      value = random_() % 2 == 0;
    } else if constexpr (std::integral<T>) {
      value = one_of<T>({Limits::min(), Limits::max(), T(-1), 0, 1, 127, T(128), T(random_())});
    } else if constexpr (std::floating_point<T>) {
      value = one_of<T>({-Limits::infinity(), Limits::infinity(), -0.0, 0.0, Limits::denorm_min(),
                         -2.5, 0.125, static_cast<T>(make<std::int16_t>()) / 4});
    } else if constexpr (std::is_enum_v<T>) {
      value = one_of({Side::sell, Side::buy, Side(9)});
    } else if constexpr (std::same_as<T, std::string>) {
      for (auto left = random_() % 4; left > 0; --left) {
        value += one_of({'\0', '\1', 'a', 'a', 'b', '"', '\n', '\xff'});
      }
    } else if constexpr (std::same_as<T, Time> || std::same_as<T, Duration>) {
      value = T(Duration(make<std::int64_t>()));
    } else if constexpr (detail::Optional<T>) {
      if (random_() % 3 != 0) fill(value.emplace());
    } else if constexpr (detail::Tuple<T> || detail::Described<T>) {
      detail::for_each_part(value, [&](auto& part, bool) { fill(part); });
    } else if constexpr (detail::Mapping<T>) {
      for (auto left = random_() % 3; left > 0; --left) {
        value.insert(make<std::pair<typename T::key_type, typename T::mapped_type>>());
      }
    } else if constexpr (!std::same_as<T, std::monostate>) {
      for (auto left = random_() % 3; left > 0; --left) {
        value.insert(value.end(), make<typename T::value_type>());
      }
    }
  }

  std::mt19937_64 random_{20240131};
};

inline constexpr int kSamples = 2000;

/// Calls `check` with a value of each type that can be a key.
template <class Check>
void for_each_key_type(Check check) {
  check(std::string());
  check(std::int64_t());
  check(std::uint64_t());
  check(double());
  check(Order());
  check(std::tuple<bool, Blob, std::int8_t, Duration, Blob>());
  check(std::pair<std::vector<std::string>, std::optional<std::string>>());
}

}  // namespace tine::samples
