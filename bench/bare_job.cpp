// Reads a topic, takes each record apart and adds it to a total in memory, which is less than any
// job must do. It keeps only hashes of the keys, never joins its threads' totals, and writes
// nothing. It uses the libraries that Tine does, in their usual way.
#include <simdjson.h>
#include <sys/mman.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <map>
#include <memory>
#include <span>

#include "driver/bare_consumer.hpp"

namespace tine::bench {
namespace {

/// Sums by hash. Each addition waits in a ring while its slot is fetched from memory.
class Totals {
 public:
  Totals() { grow(); }

  void add(std::uint64_t key, std::uint64_t amount) {
    const std::uint64_t hash = (key * 0x9e3779b97f4a7c15) | 1;
    __builtin_prefetch(&slots_[hash >> shift_]);
    const Slot due = std::exchange(ring_[added_++ % ring_.size()], {hash, amount});
    if (due.hash != 0) put(due);
    if (2 * keys_ > slots_.size()) grow();
  }
  void clear() {
    std::ranges::fill(slots_, Slot{});
    keys_ = 0;
  }
  std::size_t keys() const { return keys_; }

 private:
  struct Slot {
    std::uint64_t hash = 0;
    std::uint64_t total = 0;
  };
  static constexpr std::size_t kHugePage = std::size_t{2} << 20;

  void put(Slot added) {
    std::size_t at = added.hash >> shift_;
    while (slots_[at].hash != added.hash && slots_[at].hash != 0)
      at = (at + 1) & (slots_.size() - 1);
    keys_ += slots_[at].hash == 0 ? 1 : 0;
    slots_[at] = {added.hash, slots_[at].total + added.total};
  }

  void grow() {
    const std::size_t size = std::size_t{1} << (64 - --shift_);
    const std::size_t bytes = std::max(size * sizeof(Slot), kHugePage);
    const auto former = std::move(memory_);
    memory_.reset(std::aligned_alloc(kHugePage, bytes));
    madvise(memory_.get(), bytes, MADV_HUGEPAGE);
    const auto earlier = std::exchange(slots_, {static_cast<Slot*>(memory_.get()), size});
    clear();
    for (const Slot& slot : earlier) {
      if (slot.hash != 0) put(slot);
    }
  }

  std::unique_ptr<void, decltype(&std::free)> memory_{nullptr, std::free};
  std::span<Slot> slots_;
  int shift_ = 54;
  std::size_t keys_ = 0;
  std::array<Slot, 32> ring_;
  std::size_t added_ = 0;
};

std::uint64_t hash_of(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

struct Words {
  void take(std::string_view text, int /*partition*/) {
    if (!simdjson::validate_utf8(text.data(), text.size())) return;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end + 1) {
      end = std::min(text.find(' ', at), text.size());
      counts.add(hash_of(text.substr(at, end - at)), 1);
    }
  }
  std::size_t keys() const { return counts.keys(); }

  Totals counts;
};

struct Spend {
  void take(std::string_view text, int /*partition*/) {
    const simdjson::dom::object bid = parser.parse(text.data(), text.size());
    sums.add(hash_of(bid["bidder"]), bid["price"]);
  }
  std::size_t keys() const { return sums.keys(); }

  simdjson::dom::parser parser;
  Totals sums;
};

/// It counts each partition's latest two seconds, and adds up no windows.
struct HotItems {
  void take(std::string_view text, int partition) {
    const simdjson::dom::object bid = parser.parse(text.data(), text.size());
    auto& [latest, counts] = panes.at(partition);
    if (const std::uint64_t pane = std::uint64_t{bid["at"]} / 2000; pane > latest) {
      latest = pane;
      closed += counts.keys();
      counts.clear();
    }
    counts.add(bid["auction"], 1);
  }
  std::size_t keys() const { return closed; }

  simdjson::dom::parser parser;
  std::array<std::pair<std::uint64_t, Totals>, kPartitions> panes;
  std::size_t closed = 0;
};

template <class Work>
long run(char** arguments) {
  return sum_of_shares([=](int share, int shares) {
    Work work;
    long count = 0;
    BareConsumer(arguments[1], arguments[2], share, shares).read_to_end([&](const auto& message) {
      work.take(value_of(message), message.partition);
      ++count;
    });
    // So that no work is left out.
    std::fprintf(stderr, "%zu keys\n", work.keys());
    return count;
  });
}

}  // namespace
}  // namespace tine::bench

int main(int argc, char** argv) {
  using namespace tine::bench;
  const std::map<std::string, long (*)(char**)> works{
      {"words", run<Words>}, {"spend", run<Spend>}, {"hot-items", run<HotItems>}};
  if (argc != 4 || !works.contains(argv[3])) {
    std::fputs("usage: bare-job HOST:PORT TOPIC words|spend|hot-items\n", stderr);
    return 2;
  }
  std::printf("%ld\n", works.at(argv[3])(argv));
}
