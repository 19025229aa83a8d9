#pragma once

#include <boost/describe/class.hpp>
#include <vector>

#include "tine/detail/object_store.hpp"

// A snapshot or a savepoint is a folder of files, and a manifest that names them and is written
// last. It may name the files of an earlier one in place of copies.
namespace tine::detail {

struct StoredFile {
  std::string name;
  std::uint64_t size = 0;
  /// XXH3.
  std::uint64_t checksum = 0;
  /// No file with other contents has it. Empty for one that is never shared.
  std::string identity;
  /// The folder that has it, as what takes the place of the last parts of the manifest's folder.
  /// Empty for that one itself.
  std::string home;

  static constexpr std::size_t kMembersInFormat1 = 4;
  BOOST_DESCRIBE_CLASS(StoredFile, (), (name, size, checksum, identity, home), (), ())
};

/// Reads what the manifest in a folder names. Damage throws StorageFailure, with the file's name.
class FileReader {
 public:
  /// `inner` comes before each file's name.
  FileReader(Location folder, std::string inner)
      : folder_(std::move(folder)), inner_(std::move(inner)) {}

  const Location& folder() const { return folder_; }
  Location place_of(const StoredFile& file) const { return home_of(file) / (inner_ + file.name); }
  /// Reads none of it.
  void check_size(const StoredFile& file) const;
  /// Only when it returns are the bytes known to be sound.
  void read(const StoredFile& file, const TakeBytes& take) const;

 private:
  Location home_of(const StoredFile& file) const;
  [[noreturn]] void throw_unsound(const StoredFile& file, std::string_view how) const;

  Location folder_;
  std::string inner_;
  /// By home.
  mutable std::map<std::string, ObjectSizes> listed_;
};

/// Fills a folder. Unless it is finished, it tries to delete what it has written.
class FileWriter {
 public:
  /// It can share files with the folders whose names differ only in their last `depth` parts.
  FileWriter(Location folder, std::string inner, int depth);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  /// Offers the files of an earlier manifest. Damage would pass from each to the next, so one file
  /// is read, and none is shared if that is unsound.
  void may_share(const FileReader& earlier, const std::vector<StoredFile>& files);
  std::optional<StoredFile> shared(const std::string& identity) const;

  StoredFile add(std::string name, std::string identity,
                 const std::function<void(const TakeBytes&)>& fill);
  void finish(const std::string& manifest, std::string_view bytes);

 private:
  /// The last parts of its name.
  std::string home_name(Location folder) const;

  Location folder_;
  std::string inner_;
  int depth_;
  std::string home_;
  std::map<std::string, StoredFile> sharable_;
  std::vector<std::string> written_;
};

/// Deletes the manifest in `root / folder`, and then each object there whose address is not
/// `named`.
void delete_unnamed(const Location& root, const std::string& folder, const std::string& manifest,
                    const std::set<std::string>& named);

}  // namespace tine::detail
