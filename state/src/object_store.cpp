#include "tine/detail/object_store.hpp"

#include <fmt/core.h>
#include <rocksdb/env.h>
#include <unistd.h>

#include "files.hpp"
#include "tine/detail/storage_failure.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kReadBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxManifestBytes = std::size_t{256} << 20;

rocksdb::EnvOptions plain_files() {
  rocksdb::EnvOptions options;
  options.allow_fallocate = false;
  options.use_mmap_writes = false;
  return options;
}

class FileUpload final : public Upload {
 public:
  explicit FileUpload(const fs::path& path) : folder_(fs::absolute(path).parent_path()) {
    create_synced_folders(folder_);
    // Tine 0.1.0 shared files by hard links, so none is written over.
    std::error_code ignored;
    fs::remove(path, ignored);
    check(rocksdb::Env::Default()->NewWritableFile(path, &file_, plain_files()));
  }

  void append(std::string_view bytes) override {
    check(file_->Append(bytes));
    const std::uint64_t dirty = file_->GetFileSize() - written_back_;
    if (dirty < kWriteBackBytes) return;
    check(file_->RangeSync(std::exchange(written_back_, written_back_ + dirty), dirty));
  }
  void finish() override {
    check(file_->Sync());
    check(file_->Close());
    sync_folder(folder_);
  }

 private:
  fs::path folder_;
  std::unique_ptr<rocksdb::WritableFile> file_;
  std::uint64_t written_back_ = 0;
};

/// A name is a path.
class Directories final : public ObjectStore {
 public:
  std::string address(const std::string& name) const override { return name; }

  std::unique_ptr<Upload> create(const std::string& name, const Cancelled& /*cancelled*/) override {
    return std::make_unique<FileUpload>(name);
  }

  bool read(const std::string& name, const TakeBytes& take, const Cancelled& cancelled) override {
    std::unique_ptr<rocksdb::SequentialFile> file;
    const auto opened = rocksdb::Env::Default()->NewSequentialFile(name, &file, plain_files());
    if (opened.IsPathNotFound()) return false;
    check(opened);
    const auto buffer = std::make_unique_for_overwrite<char[]>(kReadBytes);
    while (true) {
      if (cancelled()) throw Retry("the job no longer waits for " + name);
      rocksdb::Slice bytes;
      check(file->Read(kReadBytes, &bytes, buffer.get()));
      if (bytes.empty()) return true;
      take(bytes.ToStringView());
    }
  }

  ObjectSizes list(const std::string& folder, bool is_deep, const Cancelled& cancelled) override {
    ObjectSizes found;
    std::error_code error;
    for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
         at.increment(error)) {
      const std::string name = at->path().filename();
      std::error_code gone;
      if (!at->is_directory(gone)) {
        if (const auto size = at->file_size(gone); !gone) found[name] = size;
      } else if (is_deep) {
        // What a link leads to is not Tine's to delete.
        if (at->is_symlink(gone)) continue;
        for (const auto& [below, size] : list(at->path(), true, cancelled))
          found[name + "/" + below] = size;
      } else {
        found[name + "/"];
      }
    }
    if (error && error != std::errc::no_such_file_or_directory)
      throw StorageFailure(fmt::format("cannot list {}: {}", folder, error.message()));
    return found;
  }

  void remove(const std::string& folder, const std::string& name,
              const Cancelled& /*cancelled*/) override {
    std::error_code error;
    fs::remove(fs::path(folder) / name, error);
    if (error)
      throw StorageFailure(fmt::format("cannot delete {}/{}: {}", folder, name, error.message()));
    for (fs::path inner = fs::path(name).parent_path();
         !inner.empty() && ::rmdir((folder / inner).c_str()) == 0;)
      inner = inner.parent_path();
  }
};

const std::shared_ptr<ObjectStore>& directories() {
  static const std::shared_ptr<ObjectStore> kOnly = std::make_shared<Directories>();
  return kOnly;
}

}  // namespace

Location::Location(const fs::path& path) : Location(directories(), path) {}

Location::Location(std::shared_ptr<ObjectStore> store, std::string name)
    : store_(std::move(store)), name_(std::move(name)) {
  while (name_.size() > 1 && name_.back() == '/') name_.pop_back();
}

std::optional<fs::path> Location::local() const {
  return store_ == directories() ? std::optional(name_) : std::nullopt;
}

Location Location::parent() const {
  Location above = *this;
  const std::size_t slash = name_.rfind('/');
  above.name_.resize(slash == std::string::npos ? 0 : slash);
  // The path may be relative, or be a link to the folder.
  if (local()) above.name_ = fs::weakly_canonical(fs::absolute(name_)).parent_path();
  return above;
}

Location Location::operator/(std::string_view below) const {
  Location inner = *this;
  if (!name_.empty() && !name_.ends_with('/') && !below.empty()) inner.name_ += '/';
  inner.name_ += below;
  return inner;
}

Location Location::until(Cancelled cancelled) const {
  Location same = *this;
  same.cancelled_ = std::move(cancelled);
  return same;
}

void Location::put(std::string_view bytes) const {
  const std::unique_ptr<Upload> upload = create();
  upload->append(bytes);
  upload->finish();
}

std::optional<std::string> Location::get() const {
  std::string whole;
  const bool is_there = read([&](std::string_view bytes) {
    if ((whole += bytes).size() > kMaxManifestBytes)
      throw StorageFailure(string() + " is too large");
  });
  return is_there ? std::optional(std::move(whole)) : std::nullopt;
}

std::set<std::string> Location::folders() const {
  std::set<std::string> names;
  for (const auto& [name, size] : store_->list(name_, false, cancelled_)) {
    if (name.ends_with('/')) names.insert(name.substr(0, name.size() - 1));
  }
  return names;
}

}  // namespace tine::detail
