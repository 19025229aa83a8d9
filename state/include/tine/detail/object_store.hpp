#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

// Where snapshots and savepoints are kept. Every call blocks. It throws Retry if it is cancelled or
// its server is away, and StorageFailure for anything that waiting cannot mend.
namespace tine::detail {

using Cancelled = std::function<bool()>;
/// Is given an object's bytes, piece by piece.
using TakeBytes = std::function<void(std::string_view)>;
/// By name.
using ObjectSizes = std::map<std::string, std::uint64_t>;

/// An object that is being written. Until `finish` has returned, any start of it may be there.
class Upload {
 public:
  virtual ~Upload() = default;

  virtual void append(std::string_view bytes) = 0;
  /// Makes it durable.
  virtual void finish() = 0;
};

/// Objects that never change, with '/' between the parts of their names. Safe on any thread.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  /// As a user would write it.
  virtual std::string address(const std::string& name) const = 0;
  virtual std::unique_ptr<Upload> create(const std::string& name, const Cancelled& cancelled) = 0;
  /// False if there is no such object.
  virtual bool read(const std::string& name, const TakeBytes& take, const Cancelled& cancelled) = 0;
  /// Names are from the folder on. Unless it `is_deep`, each folder in it is one name, which ends
  /// in '/'.
  virtual ObjectSizes list(const std::string& folder, bool is_deep, const Cancelled& cancelled) = 0;
  /// Nothing is left of the folders between the two that this makes empty.
  virtual void remove(const std::string& folder, const std::string& name,
                      const Cancelled& cancelled) = 0;
};

/// An object or a folder of them.
class Location {
 public:
  Location() = default;
  /// In a directory, which needs neither hard links nor renames.
  Location(const std::filesystem::path& path);  // NOLINT(google-explicit-constructor)
  Location(std::shared_ptr<ObjectStore> store, std::string name);

  bool empty() const { return store_ == nullptr; }
  std::string string() const { return store_->address(name_); }
  /// If it is in a directory.
  std::optional<std::filesystem::path> local() const;
  /// The last part of its name.
  std::string name() const { return name_.substr(name_.rfind('/') + 1); }
  Location parent() const;
  Location operator/(std::string_view below) const;
  bool operator==(const Location& other) const { return string() == other.string(); }
  /// The same place, for calls that end soon after `cancelled` turns true.
  Location until(Cancelled cancelled) const;
  const Cancelled& cancelled() const { return cancelled_; }

  std::unique_ptr<Upload> create() const { return store_->create(name_, cancelled_); }
  void put(std::string_view bytes) const;
  bool read(const TakeBytes& take) const { return store_->read(name_, take, cancelled_); }
  /// Throws StorageFailure if it is larger than any manifest.
  std::optional<std::string> get() const;

  /// All that are below it.
  ObjectSizes objects() const { return store_->list(name_, true, cancelled_); }
  /// Those just inside it.
  std::set<std::string> folders() const;
  void remove(const std::string& below) const { store_->remove(name_, below, cancelled_); }

 private:
  std::shared_ptr<ObjectStore> store_;
  std::string name_;
  Cancelled cancelled_ = [] { return false; };
};

}  // namespace tine::detail
