#pragma once

#include <functional>
#include <map>
#include <optional>

#include "tine/detail/key_codec.hpp"
#include "tine/detail/schema.hpp"
#include "tine/error.hpp"
#include "tine/results.hpp"

namespace tine::detail {

/// One task's rows of a state.
class TaskRows {
 public:
  virtual ~TaskRows() = default;
  virtual std::optional<std::string_view> get(std::string_view key) = 0;
  /// With no value, it erases.
  virtual void set(std::string_view key, std::optional<std::string_view> value) = 0;
  virtual void for_each(const std::function<void(std::string_view, std::string_view)>& visit) = 0;
};

}  // namespace tine::detail

namespace tine::storm {

class Task;

/// A task's share of a table that commits with each batch, and that `tine query` can read. Use it
/// only inside `prepare` and `execute`. If the bolt has several tasks, the key must be what its
/// fields grouping hashes: the one field, or a std::tuple of several.
template <class K, class V>
class State {
 public:
  /// Assign it from Task::state before any use.
  State() = default;

  std::optional<V> get(const K& key) const {
    const auto bytes = rows().get(detail::encoded_key(key));
    if (!bytes) return std::nullopt;
    return detail::decoded<V>(*bytes);
  }

  void put(const K& key, const V& value) {
    rows().set(detail::encoded_key(key), detail::encoded(value));
  }

  void erase(const K& key) { rows().set(detail::encoded_key(key), std::nullopt); }

  /// A copy of all this task's rows.
  std::vector<Entry<K, V>> entries() const {
    std::vector<Entry<K, V>> all;
    rows().for_each([&](std::string_view key, std::string_view value) {
      all.push_back({detail::decoded_key<K>(key), detail::decoded<V>(value)});
    });
    return all;
  }

 private:
  friend Task;
  explicit State(detail::TaskRows& rows) : rows_(&rows) {}

  detail::TaskRows& rows() const {
    if (rows_ == nullptr)
      throw Error("a bolt's State was not assigned from Task::state in prepare");
    return *rows_;
  }

  detail::TaskRows* rows_ = nullptr;
};

}  // namespace tine::storm
