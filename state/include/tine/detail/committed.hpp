#pragma once

#include <filesystem>
#include <memory>

#include "tine/detail/progress.hpp"
#include "tine/detail/view.hpp"

namespace tine::detail {

/// A job as of one txid.
struct Committed {
  std::shared_ptr<const View> view;
  std::shared_ptr<const Progress> progress;
};

/// Reads the data directory of a job that is not running, and writes nothing to it. That of a
/// cluster's worker is refused, unless the caller `wants_share` of the state that it holds.
Committed read_data_directory(const std::filesystem::path& directory, bool wants_share = false);

}  // namespace tine::detail
