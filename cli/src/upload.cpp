#include "upload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "job_files.hpp"
#include "tine/detail/flag_words.hpp"
#include "tine/detail/installation.hpp"
#include "tine/detail/local_path.hpp"
#include "tine/detail/s3.hpp"
#include "tine/node/bundle_store.hpp"
#include "tine/node/crypto.hpp"

namespace tine::cli {
namespace {

namespace fs = std::filesystem;

/// From a path in the bundle to the file that goes there.
using Contents = std::map<fs::path, fs::path>;

fs::path name_of(const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  return whole.has_filename() ? whole.filename() : whole.parent_path().filename();
}

void add(Contents& contents, const fs::path& place, const fs::path& source) {
  std::error_code error;
  const fs::file_status status = fs::status(source, error);
  if (error) throw Error(fmt::format("cannot read {}: {}", source.string(), error.message()));
  if (fs::is_directory(status)) {
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      add(contents, place / entry.path().filename(), entry.path());
    }
  } else if (!fs::is_regular_file(status)) {
    throw Error(source.string() + " is neither a file nor a directory");
  } else if (!contents.emplace(place, source).second) {
    throw Error(fmt::format("{} and {} would both be {} in the bundle", contents[place].string(),
                            source.string(), place.string()));
  } else {
    node::check_bundle_files(contents.size());
  }
}

bool is_executable(const fs::path& file) {
  return (fs::status(file).permissions() & fs::perms::owner_exec) != fs::perms::none;
}

/// Whether `tine` itself runs it.
bool is_job_file(const fs::path& file) { return is_sql(file) || is_topology(file); }

/// Leaves out what is hidden, Python's caches and environments, and the data of jobs and nodes.
void add_scripts(Contents& contents, const fs::path& place, const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path name = entry.path().filename();
    const auto holds = [&](const char* mark) { return fs::is_regular_file(entry.path() / mark); };
    if (name.string().starts_with('.') || name == "__pycache__") continue;
    if (entry.is_regular_file()) {
      add(contents, place / name, entry.path());
    } else if (entry.is_directory() && !holds("pyvenv.cfg") && !holds("FORMAT") && !holds("lock")) {
      add_scripts(contents, place / name, entry.path());
    }
  }
}

/// Where the bundle of a job file has the `tine` that runs it.
fs::path runner_entry() {
  const fs::path runner = detail::kTopologyRunner;
  return detail::is_self_contained() ? runner / detail::kLauncher : runner;
}

/// A self-contained `tine` takes its libraries along, since a node may have others or none.
void add_runner(Contents& contents) {
  if (!detail::is_self_contained()) {
    contents[runner_entry()] = detail::own_executable();
    return;
  }
  for (const char* const part : {detail::kLauncher, detail::kPrivateFolder})
    add(contents, fs::path(detail::kTopologyRunner) / part, detail::own_prefix() / part);
}

Contents contents_of(const LocalBundle& local) {
  Contents contents;
  if (fs::is_directory(local.executable)) {
    throw Error(local.executable.string() + " is a directory; name the job's executable");
  }
  add(contents, name_of(local.executable), local.executable);
  if (is_job_file(local.executable)) {
    read_job_file(local.executable);
    if (is_topology(local.executable)) {
      contents.clear();
      add_scripts(contents, "", fs::absolute(local.executable).parent_path());
    }
    add_runner(contents);
  } else if (!is_executable(local.executable)) {
    throw Error(local.executable.string() + " is not executable");
  }
  for (const fs::path& file : local.files) add(contents, name_of(file), file);
  for (const fs::path& file : local.libraries) add(contents, "lib" / name_of(file), file);
  std::uint64_t bytes = 0;
  for (const auto& [place, source] : contents) bytes += node::size_of(source);
  node::check_bundle_bytes(bytes);
  return contents;
}

/// Where a path begins in the flag's value, or npos if it holds none.
std::size_t path_start(const detail::GivenFlag& flag) {
  const auto& [name, value, joined] = flag;
  if (!value) return std::string::npos;
  if (name == "--from-savepoint" || name == "--savepoints")
    return detail::is_s3(*value) ? std::string::npos : 0;
  if (name == "--config") return 0;
  if (name == "--kafka-properties" || name == "--registry-properties") {
    return value->rfind(detail::split_name(*value).second);
  }
  if (name != "--source" && name != "--sink" && name != "--on-error") return std::string::npos;
  constexpr std::string_view kScheme = "file:";
  // npos wraps to 0.
  const std::size_t address = value->find_first_of("=:") + 1;
  return value->substr(address).starts_with(kScheme) ? address + kScheme.size() : std::string::npos;
}

bool is_among(const Contents& contents, const fs::path& path) {
  const fs::path top = *path.lexically_normal().begin();
  const auto first = contents.lower_bound(top);
  return first != contents.end() && *first->first.begin() == top;
}

/// A job runs in its bundle, but whoever typed a relative path outside it meant their own
/// directory. So does any for output, since an upgrade deletes the bundle. The values in `known`
/// stay as they are.
std::vector<std::string> anchored(const std::vector<std::string>& arguments,
                                  const Contents& contents, const detail::GivenFlags& known = {}) {
  detail::GivenFlags flags = detail::flags_in(arguments);
  for (detail::GivenFlag& flag : flags) {
    const std::size_t start = path_start(flag);
    if (start == std::string::npos) continue;
    if (std::ranges::count(known, flag.value, &detail::GivenFlag::value) > 0) continue;
    if (start == flag.value->size()) continue;
    const fs::path path = detail::local_path(flag.value->substr(start));
    if (path.is_absolute() || *path.begin() == "~") continue;
    const bool is_output =
        flag.name == "--sink" || flag.name == "--on-error" || flag.name == "--savepoints";
    if (!is_output && is_among(contents, path)) continue;
    flag.value->replace(start, std::string::npos, fs::absolute(path).string());
  }
  return words_of(flags);
}

}  // namespace

std::string default_name(const LocalBundle& bundle) {
  const fs::path& file = bundle.executable;
  return is_topology(file) ? detail::read_topology_file(file).name : file.stem().string();
}

detail::Bundle without_files(const LocalBundle& local, const std::vector<std::string>& arguments) {
  detail::Bundle bundle{.memory_limit = local.memory_limit};
  if (local.arguments)
    bundle.arguments = anchored(*local.arguments, {}, detail::flags_in(arguments));
  return bundle;
}

detail::Bundle upload(detail::NodeService& node, const LocalBundle& local, Duration timeout) {
  const Contents contents = contents_of(local);
  detail::Bundle bundle{.entry = name_of(local.executable), .memory_limit = local.memory_limit};
  if (is_job_file(local.executable))
    bundle.operands = {std::exchange(bundle.entry, runner_entry().string())};
  if (local.arguments) bundle.arguments = anchored(*local.arguments, contents);
  for (const auto& [place, source] : contents) {
    const std::string sum = node::sha256_of_file(source);
    const std::uint64_t size = node::size_of(source);
    for (std::uint64_t held = node.upload(sum, size, 0, "", timeout); held < size;) {
      const std::string chunk =
          node::read_file(source, held, std::min(size - held, detail::kMaxChunkBytes));
      if (chunk.empty()) throw Error(source.string() + " changed while it was sent");
      held = node.upload(sum, size, held, chunk, timeout);
    }
    bundle.files.push_back({place, sum, is_executable(source)});
  }
  return bundle;
}

}  // namespace tine::cli
