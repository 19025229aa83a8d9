// Objects as a source: they are copied to this machine, and then read as files are.
#include <fmt/format.h>

#include <condition_variable>
#include <thread>

#include "input_progress.hpp"
#include "tine/detail/file.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/shard.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kListingInterval = 10s;

/// Keeps a folder like the objects at or below a location, once it has been started.
class LocalCopy {
 public:
  LocalCopy(Location from, const SourceOptions& options)
      : from_(std::move(from)),
        folder_(fs::path(options.scratch) / "input" / options.name /
                fmt::format("{:x}", stable_hash(from_.string()))),
        copies_once_(options.until_caught_up),
        wake_(options.wake) {}

  const fs::path& folder() const { return folder_; }

  /// Throws Error if there is nothing to read.
  void check() const {
    struct Found {};
    try {
      if (!from_.objects().empty() || from_.read([](std::string_view) { throw Found(); })) return;
    } catch (const Found&) {
      return;
    } catch (const Retry& trouble) {
      throw Error(trouble.what());
    }
    throw Error(
        fmt::format("there is no object at or below {}; check the address", from_.string()));
  }

  /// Whether every object that there was at the start has come. Throws what went wrong for good.
  bool is_whole() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (!thread_.joinable()) thread_ = std::jthread([this](const auto& stop) { run(stop); });
    return is_whole_;
  }

 private:
  void run(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "tine-download");
    std::condition_variable_any never;
    for (std::string warned; !stop.stop_requested();) {
      std::exception_ptr failure;
      bool has_copied = false;
      try {
        copy_all(from_.until([stop] { return stop.stop_requested(); }), !is_whole_);
        has_copied = true;
      } catch (const Retry& trouble) {
        if (!stop.stop_requested() && std::exchange(warned, trouble.what()) != trouble.what())
          log_warning(fmt::format("{} is read later: {}", from_.string(), warned));
      } catch (...) {
        failure = std::current_exception();
      }
      std::unique_lock lock(mutex_);
      failure_ = failure;
      is_whole_ |= has_copied;
      wake_();
      if (failure_ || (is_whole_ && copies_once_)) return;
      never.wait_for(lock, stop, has_copied ? kListingInterval : 1s, [] { return false; });
    }
  }

  /// No listing gives the size of a lone object, so only the first pass copies that.
  void copy_all(const Location& from, bool is_first) const {
    fs::create_directories(folder_);
    for (const fs::path& other : fs::directory_iterator(folder_.parent_path())) {
      if (other != folder_) fs::remove_all(other);
    }
    const ObjectSizes held = Location(folder_).objects();
    const ObjectSizes objects = from.objects();
    if (objects.empty() && is_first) copy(from, from.name());
    for (const auto& [name, size] : objects) {
      // A name such as "../x" is among those that are not input.
      if (name.ends_with('/') || !is_input_of(folder_, folder_ / name)) continue;
      if (!held.contains(name) || held.at(name) != size) copy(from / name, name);
    }
    for (const auto& [name, size] : held) {
      if (!objects.contains(name) && (!objects.empty() || name != from.name()))
        fs::remove(folder_ / name);
    }
  }

  void copy(const Location& object, const std::string& name) const {
    const fs::path draft = folder_ / ".incoming";
    fs::remove(draft);
    const std::unique_ptr<Upload> file = Location(draft).create();
    if (!object.read([&](std::string_view bytes) { file->append(bytes); })) return;
    file->finish();
    // Nothing is being appended to it, so its last line counts even without a line break.
    fs::last_write_time(draft, fs::file_time_type::clock::now() - 1h);
    fs::create_directories((folder_ / name).parent_path());
    fs::rename(draft, folder_ / name);
  }

  const Location from_;
  const fs::path folder_;
  const bool copies_once_;
  const std::function<void()> wake_;
  std::mutex mutex_;
  bool is_whole_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

/// Gives nothing until the copy is whole, since files are merged by time.
class CopiedReader final : public PartitionReader {
 public:
  CopiedReader(LocalCopy& copy, const SourceOptions& options, Position position)
      : copy_(copy), options_(options), position_(std::move(position)) {}

  std::span<const RawRecord> read(std::size_t limit) override {
    return is_open() ? reader_->read(limit) : std::span<const RawRecord>();
  }
  Position position() override { return reader_ ? reader_->position() : position_; }
  std::int64_t lag() override { return is_open() ? reader_->lag() : 1; }
  bool knows_lag() override { return reader_ != nullptr; }
  bool caught_up() override { return reader_ && reader_->caught_up(); }
  std::string place(std::int64_t offset) override { return reader_ ? reader_->place(offset) : ""; }
  Quiet quiet() override { return reader_ ? reader_->quiet() : Quiet{Duration(0)}; }

  void mark() override {
    owes_mark_ = !reader_;
    if (reader_) reader_->mark();
  }
  Mark mark_state() override { return is_open() ? reader_->mark_state() : Mark::sought; }
  std::span<const RawRecord> read_to_mark(std::size_t limit) override {
    return is_open() ? reader_->read_to_mark(limit) : std::span<const RawRecord>();
  }

 private:
  bool is_open() {
    if (reader_ || !copy_.is_whole()) return reader_ != nullptr;
    files_ = make_file_source(copy_.folder(), options_);
    reader_ = files_->open(kFilePartition, position_, 0);
    if (owes_mark_) reader_->mark();
    return true;
  }

  LocalCopy& copy_;
  const SourceOptions& options_;
  const Position position_;
  bool owes_mark_ = false;
  std::unique_ptr<Source> files_;
  std::unique_ptr<PartitionReader> reader_;
};

class CopiedSource final : public Source {
 public:
  CopiedSource(Location from, SourceOptions options)
      : options_(std::move(options)), copy_(std::move(from), options_) {}

  std::vector<Partition> partitions() override {
    if (!std::exchange(has_checked_, true)) copy_.check();
    return {kFilePartition};
  }

  Position start(const Partition& /*partition*/, const Start& start) override {
    if (start.kind != Start::Kind::earliest)
      throw Error("objects are read from the earliest; leave out --start");
    return {0, to_token({})};
  }

  std::unique_ptr<PartitionReader> open(const Partition& /*partition*/, const Position& position,
                                        std::size_t /*thread*/) override {
    return std::make_unique<CopiedReader>(copy_, options_, position);
  }

  Position recover(const Partition& partition, const Position& position) override {
    while (!copy_.is_whole()) std::this_thread::sleep_for(50ms);
    return make_file_source(copy_.folder(), options_)->recover(partition, position);
  }

  /// Only a copy of everything would tell.
  bool has_lost(const Partition& /*partition*/, const Position& /*position*/) override {
    return false;
  }

  bool keeps_order(bool /*after_loss*/) const override { return false; }

 private:
  const SourceOptions options_;
  LocalCopy copy_;
  bool has_checked_ = false;
};

}  // namespace

std::unique_ptr<Source> make_copied_source(const Location& from, const SourceOptions& options) {
  return std::make_unique<CopiedSource>(from, options);
}

}  // namespace tine::detail
