#pragma once

// Little code can go on safely after an allocation has failed, and RocksDB's cannot. A process may
// end at any moment, though, so that is what it does.
namespace tine::detail {

/// Ends the process with a message and the exit code 1, or throws std::bad_alloc on a thread that
/// has a ReportsOutOfMemory.
[[noreturn]] void out_of_memory();

/// Has a failed `new` call that, unless the program has a handler of its own.
void watch_allocations();

/// For code that catches std::bad_alloc only to say where it happened, and then stops the job.
class ReportsOutOfMemory {
 public:
  ReportsOutOfMemory();
  ReportsOutOfMemory(const ReportsOutOfMemory&) = delete;
  ~ReportsOutOfMemory();

 private:
  bool reported_before_;
};

}  // namespace tine::detail
