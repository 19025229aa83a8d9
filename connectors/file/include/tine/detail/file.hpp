#pragma once

#include <filesystem>
#include <memory>

#include "tine/sink.hpp"
#include "tine/source.hpp"

namespace tine::detail {

/// The lines, or CSV rows, of a file or of a directory's files in name order, as one partition.
std::unique_ptr<Source> make_file_source(const std::filesystem::path& path,
                                         const SourceOptions& options);

/// Appends each value as a line, exactly once. The cursor is a dot file beside the file. Slot 0
/// writes `path`, and slot N its sibling with .N before the extension.
///
/// If `clustered`, the slot moves between processes: `open` takes it from one that still lives,
/// whose next write throws Retry. Otherwise `open` waits for that process to end.
std::unique_ptr<Sink> make_file_sink(const std::filesystem::path& path, const SinkOptions& options,
                                     bool clustered = false);

/// Prints each value as a line. It has no cursor, so a crash can repeat lines.
std::unique_ptr<Sink> make_stdout_sink(const SinkOptions& options);

}  // namespace tine::detail
