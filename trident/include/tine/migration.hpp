#pragma once

#include <functional>

#include "tine/detail/aggregation.hpp"
#include "tine/detail/conversion.hpp"

namespace tine {
namespace detail {

struct KeyFunction {
  Schema from;
  Schema to;
  /// Reads a key, which is `last` or not, and appends the new one in both forms. False drops it.
  std::function<bool(ByteReader& in, bool last, std::string& whole, std::string& prefix)> call;
};

struct MigrationFunctions {
  std::optional<KeyFunction> key;
  std::vector<ValueFunction> values;
};

template <class R, class Old>
Owned<Old> argument_of(const std::function<R(Old)>&);

template <class F>
constexpr void require_one_type() {
  static_assert(
      requires(F convert) { argument_of(std::function(convert)); },
      "tine: a migration's function takes one parameter, and names its stored type, as "
      "in [](const OldBid& bid)");
}

}  // namespace detail

/// Says how a state's stored rows become those of this version of the job:
///
///     topology.migrate("latest", "prices-in-cents")
///         .key([](const std::string& auction) { return std::stoll(auction); })
///         .value([](const OldBid& old) { return Bid{old.bidder, std::llround(100 * old.price)};
///         });
///
/// With neither call, it only accepts another aggregator, window or option, and the loss of fields
/// that are gone. Like a stream, it is a handle for building the job.
class Migration {
 public:
  /// `convert` takes a stored key, and must always give the same new key for it. An empty optional
  /// drops the key. Aggregates whose keys become one are merged.
  template <class F>
  const Migration& key(F convert) const {
    detail::require_one_type<F>();
    using Old = decltype(detail::argument_of(std::function(convert)));
    using New = typename detail::Unwrapped<detail::KeyOf<F, Old>>::type;
    set_key({detail::schema_of<Old>(), detail::schema_of<New>(),
             [convert](detail::ByteReader& in, bool last, std::string& whole,
                       std::string& prefix) mutable {
               Old old{};
               detail::decode_key(in, old, last);
               const std::optional<New> made(convert(old));
               if (!made) return false;
               detail::encode_key(*made, whole);
               detail::encode_key(*made, prefix, false);
               return true;
             }});
    return *this;
  }

  /// `convert` is applied wherever the state holds its parameter's type, and this job has its
  /// result's. Call this once for each type that changes.
  template <class F>
  const Migration& value(F convert) const {
    detail::require_one_type<F>();
    using Old = decltype(detail::argument_of(std::function(convert)));
    functions_->values.push_back({detail::schema_of<Old>(),
                                  detail::schema_of<detail::KeyOf<F, Old>>(),
                                  [convert](std::string_view bytes, std::string& out) mutable {
                                    const Old old = detail::decoded<Old>(bytes);
                                    detail::encode_value(detail::KeyOf<F, Old>(convert(old)), out);
                                  }});
    return *this;
  }

 private:
  friend detail::Access;
  explicit Migration(detail::MigrationFunctions* functions) : functions_(functions) {}

  void set_key(detail::KeyFunction function) const;

  detail::MigrationFunctions* functions_;
};

}  // namespace tine
