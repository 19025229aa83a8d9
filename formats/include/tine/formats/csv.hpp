#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tine/detail/json_shapes.hpp"
#include "tine/source.hpp"

namespace tine {

/// Settles what a file leaves ambiguous. Without these, such a row is a bad record.
struct CsvOptions {
  /// '.' or ','. The other one then groups thousands.
  std::optional<char> decimal_mark;
  /// The zone of times that name none, as its distance east of UTC.
  std::optional<std::chrono::minutes> utc_offset;
};

namespace detail {

struct CsvCell;

struct CsvColumn {
  std::string_view name;
  std::string_view member;
  bool required;
  std::optional<TimeUnit> unit;
  void (*read)(const CsvCell& cell, void* target);
};

/// One field of a row. Each conversion throws Error if the text is not of that kind.
struct CsvCell {
  std::string_view text;
  char separator;
  const CsvOptions& options;
  const CsvColumn& column;

  bool to_bool() const;
  std::int64_t to_signed(std::int64_t min, std::int64_t max) const;
  std::uint64_t to_unsigned(std::uint64_t max) const;
  double to_double() const;
  float to_float() const;
  std::string to_string() const;
  /// T is Time or Timestamp.
  template <class T>
  T to_time() const;
  Date to_date() const;
  Decimal to_decimal() const;
  Bytes to_bytes() const;
  /// The index of the text among `names`.
  std::size_t to_choice(std::span<const std::string_view> names) const;
};

template <class T>
T read_csv(const CsvCell& cell) {
  if constexpr (Optional<T>) {
    return cell.text.empty() ? T() : T(read_csv<typename T::value_type>(cell));
  } else if constexpr (std::same_as<T, bool>) {
    return cell.to_bool();
  } else if constexpr (std::signed_integral<T>) {
    return static_cast<T>(
        cell.to_signed(std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  } else if constexpr (std::unsigned_integral<T>) {
    return static_cast<T>(cell.to_unsigned(std::numeric_limits<T>::max()));
  } else if constexpr (std::same_as<T, double>) {
    return cell.to_double();
  } else if constexpr (std::same_as<T, float>) {
    return cell.to_float();
  } else if constexpr (std::same_as<T, std::string>) {
    return cell.to_string();
  } else if constexpr (NamedEnum<T>) {
    return Enumerators<T>::values[cell.to_choice(Enumerators<T>::names)];
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(read_csv<std::underlying_type_t<T>>(cell));
  } else if constexpr (std::same_as<T, Time> || std::same_as<T, Timestamp>) {
    return cell.to_time<T>();
  } else if constexpr (std::same_as<T, Date>) {
    return cell.to_date();
  } else if constexpr (std::same_as<T, Decimal>) {
    return cell.to_decimal();
  } else if constexpr (std::same_as<T, Bytes>) {
    return cell.to_bytes();
  } else if constexpr (Span<T>) {
    return T(read_csv<typename T::rep>(cell));
  } else if constexpr (IsScalar<T> && !HasCodec<T> && !std::floating_point<T> && !Text<T>) {
    return Scalar<T>::from(read_csv<Owned<typename Scalar<T>::Stored>>(cell));
  } else {
    static_assert(kNever<T>,
                  "tine: a CSV column is a bool, number, std::string, enum, time or duration, or "
                  "a std::optional of one");
  }
}

template <class T, class Member>
void read_csv_member(const CsvCell& cell, void* target) {
  static_cast<T*>(target)->*Member::pointer = read_csv<MemberType<T, Member>>(cell);
}

template <class T, template <class...> class List, class... Member>
constexpr auto csv_columns(List<Member...> /*members*/) {
  return std::array<CsvColumn, sizeof...(Member)>{
      CsvColumn{kFieldName<Member>, Member::name, kIsRequired<T, Member>, unit_of<T, Member>(),
                read_csv_member<T, Member>}...};
}

/// The part of the format that does not depend on the struct. A copy shares nothing.
class CsvDecoder {
 public:
  CsvDecoder(std::span<const CsvColumn> columns, const CsvOptions& options);
  CsvDecoder(const CsvDecoder& other);
  CsvDecoder& operator=(const CsvDecoder&) = delete;
  ~CsvDecoder();

  void configure(SourceOptions& source) const;
  void decode(const RawRecord& record, void* target);

 private:
  struct Layout;
  std::span<const CsvColumn> columns_;
  CsvOptions options_;
  /// Of the file that the last row came from.
  std::unique_ptr<Layout> layout_;
};

template <class T>
class CsvFormat {
 public:
  using Value = T;
  explicit CsvFormat(const CsvOptions& options) : decoder_(kColumns, options) {}
  void configure(SourceOptions& source) const { decoder_.configure(source); }
  T decode(const RawRecord& record) {
    T value{};
    decoder_.decode(record, &value);
    return value;
  }

 private:
  static constexpr auto kColumns = csv_columns<T>(checked_members<T>());
  CsvDecoder decoder_;
};

}  // namespace detail

/// For a file source: rows under a header, whose columns match the struct's members by name.
template <detail::Described T>
detail::CsvFormat<T> csv(const CsvOptions& options = {}) {
  return detail::CsvFormat<T>(options);
}

}  // namespace tine
