#pragma once

#include <filesystem>
#include <memory>

#include "tine/detail/object_store.hpp"
#include "tine/sink.hpp"
#include "tine/source.hpp"

namespace tine::detail {

/// Whether a source of that directory would read what is at `path`.
bool is_input_of(const std::filesystem::path& directory, const std::filesystem::path& path);

/// The lines, or CSV rows, of a file or of all the files under a directory, as one partition. Files
/// are merged by event time if the job has it, and else read one after another.
std::unique_ptr<Source> make_file_source(const std::filesystem::path& path,
                                         const SourceOptions& options);

/// The same for the objects at or below a location, which it first copies to the job's own disk.
std::unique_ptr<Source> make_copied_source(const Location& from, const SourceOptions& options);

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
