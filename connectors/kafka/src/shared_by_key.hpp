#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

namespace tine::detail::kafka {

/// The process's one T that is made from these arguments, for as long as anyone holds it.
template <class T, class... Arguments>
std::shared_ptr<T> shared_by_key(const Arguments&... arguments) {
  static std::mutex mutex;
  static std::map<std::tuple<Arguments...>, std::weak_ptr<T>> all;
  const std::lock_guard lock(mutex);
  std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<T>& known = all[{arguments...}];
  std::shared_ptr<T> shared = known.lock();
  if (!shared) known = shared = std::make_shared<T>(arguments...);
  return shared;
}

}  // namespace tine::detail::kafka
