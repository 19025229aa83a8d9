#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tine::detail {

/// How many bytes at each end a fingerprint covers.
inline constexpr std::size_t kFingerprintBytes = 1024;

/// Stands for the first part of a file, given that part's first and last bytes.
std::uint64_t fingerprint(std::string_view head, std::string_view tail);

/// Throws an Error that names the action, the path and errno's meaning.
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path);

/// A file descriptor whose failures are Errors that name the file.
class OpenFile {
 public:
  /// Nothing if there is no such file.
  static std::optional<OpenFile> for_reading(const std::filesystem::path& path);
  /// Creates the file if need be, and keeps what it holds.
  static OpenFile for_writing(const std::filesystem::path& path);
  /// An empty one with no name.
  static OpenFile temporary(const std::filesystem::path& directory);

  OpenFile(OpenFile&& other) noexcept
      : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile();

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  std::uint64_t size() const;
  /// Whether its path still leads to it.
  bool in_place() const;
  /// Fills `bytes` with `count` bytes, or fewer at the end of the file.
  void read(std::uint64_t offset, std::size_t count, std::string& bytes) const;
  std::string read(std::uint64_t offset, std::size_t count) const;
  std::uint64_t fingerprint_up_to(std::uint64_t end) const;

  void write(std::uint64_t offset, std::string_view bytes) const;
  void sync() const;

  enum class Lock { exclusive, shared };
  /// False if another holds the lock. It lasts until `unlock`, or as long as this object.
  bool try_lock(Lock kind = Lock::exclusive) const;
  void unlock() const;

 private:
  OpenFile(std::filesystem::path path, int descriptor)
      : path_(std::move(path)), descriptor_(descriptor) {}

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace tine::detail
