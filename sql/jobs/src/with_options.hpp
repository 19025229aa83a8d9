#pragma once

#include <optional>

#include "tine/sql/syntax.hpp"
#include "tine/time.hpp"

namespace tine::sql {

/// A statement's WITH (...). Every function throws Mistake.
class WithOptions {
 public:
  /// `statement` is the place of a mistake about an option that is missing.
  WithOptions(const Node& list, const Place& statement, const std::vector<std::string>& known);

  std::optional<std::string> text(std::string_view name) const;
  /// The index of its value among these. Without the option, 0.
  std::size_t choice(std::string_view name, const std::vector<std::string>& values) const;
  /// Such as '90s' or '1 hour'.
  std::optional<Duration> duration(std::string_view name) const;
  /// Refuses each of these that is there.
  void refuse(std::initializer_list<std::string_view> names, std::string_view why) const;

  Place place_of(std::string_view name) const;

 private:
  const Node* find(std::string_view name) const;

  const Node& list_;
  Place statement_;
};

}  // namespace tine::sql
