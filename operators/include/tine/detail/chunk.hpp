#pragma once

#include <cstdint>
#include <new>
#include <span>
#include <string>

#include "tine/record.hpp"
#include "tine/txid.hpp"

// How values pass between operators, which do not know their type, and a job's functions, which do.
namespace tine::detail {

class Operator;

inline constexpr std::uint32_t kNoPartition = ~std::uint32_t{0};

/// Where a value comes from. A result that no single record caused has no partition.
struct Meta {
  Time time = Time::min();
  /// That of its own partition just before it, which is what makes it late or not. Until it has a
  /// time, RawRecord::unread_from.
  Time watermark = Time::min();
  std::int64_t offset = 0;
  std::uint32_t partition = kNoPartition;
  /// If not 0, it orders values of equal time in place of the origin, which may depend on the cuts.
  std::uint32_t rank : 30 = 0;
  /// It has no origin, and comes before the batch's records, not after them.
  bool early : 1 = false;
  /// An operator held its record back, so it keeps the place that it is emitted in.
  bool recalled : 1 = false;
};

inline constexpr Meta kNoOrigin{};

/// Orders values the same way however batches were cut: by event time, then by origin. In a stream
/// without event time, the txid stands in for it.
struct Stamp {
  std::int64_t time = 0;
  std::uint32_t partition = 0;
  std::int64_t offset = 0;

  auto operator<=>(const Stamp&) const = default;
  BOOST_DESCRIBE_CLASS(Stamp, (), (time, partition, offset), (), ())
};

inline Stamp stamp_of(const Meta& meta, TxId txid) {
  const std::int64_t time = meta.time == Time::min() ? static_cast<std::int64_t>(txid)
                                                     : meta.time.time_since_epoch().count();
  if (meta.early) return {time, 0, -1};
  if (meta.rank != 0) return {time, kNoPartition, meta.rank};
  return {time, meta.partition, meta.offset};
}

template <class T>
struct Item {
  const Meta* meta;
  T value;
};

/// What kernels give: a key in the encoding of keys, and the rest in that of values.
struct EncodedRow {
  std::string_view key;
  std::string_view value;
};

/// A window's row has these raw bytes before its result.
struct WindowFacts {
  Time start;
  Time end;
  bool is_final;
};

/// Small enough to stay in the processor's cache from one operator to the next.
inline constexpr std::size_t kChunkItems = 512;

/// Items of one type, valid only during the call that is given them.
struct Chunk {
  Chunk(void* first, std::size_t items, std::size_t item_size)
      : data(static_cast<char*>(first)), size(items), stride(item_size) {}
  template <class T>
  Chunk(Item<T>* first, std::size_t items) : Chunk(first, items, sizeof(Item<T>)) {}

  template <class T>
  std::span<const Item<T>> items() const {
    return {reinterpret_cast<const Item<T>*>(data), size};
  }
  const Meta*& meta(std::size_t at) const {
    return *reinterpret_cast<const Meta**>(data + at * stride);
  }
  Chunk part(std::size_t from, std::size_t to) const {
    return {data + from * stride, to - from, stride};
  }

  char* data;
  std::size_t size;
  std::size_t stride;
};

/// A function's way through a chunk: `do { ... } while (walk.next())`. If the function throws, `at`
/// tells which item is to blame. If it is stopped early, it is called again for the rest.
struct Walk {
  template <class T>
  const Item<T>& item() const {
    return reinterpret_cast<const Item<T>*>(chunk.data)[at];
  }
  bool next() { return ++at < chunk.size && !__atomic_load_n(interrupted, __ATOMIC_RELAXED); }

  Chunk chunk;
  const bool* interrupted;
  std::size_t at = 0;
};

struct ItemType {
  std::size_t size;
  std::size_t alignment;
  /// Null if there is nothing to do.
  void (*destroy)(Chunk items);
};

template <class T>
void destroy_items(Chunk items) {
  for (std::size_t at = 0; at < items.size; ++at)
    reinterpret_cast<Item<T>*>(items.data)[at].~Item();
}

template <class T>
constexpr ItemType item_type() {
  if constexpr (std::is_trivially_destructible_v<T>) {
    return {sizeof(Item<T>), alignof(Item<T>), nullptr};
  } else {
    return {sizeof(Item<T>), alignof(Item<T>), destroy_items<T>};
  }
}

/// Gathers what an operator emits into chunks. `flush` it before the values' views expire.
class Output {
 public:
  Output(Operator& owner, const ItemType& type, std::size_t output = 0);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  /// T is the output's type. `meta` must last until the flush.
  template <class T, class Value>
  [[gnu::always_inline]] void add(Value&& value, const Meta* meta) {
    new (end_) Item<T>{meta, T(static_cast<Value&&>(value))};
    advance(sizeof(Item<T>));
  }
  /// The same for what `make` returns, which is built in its place.
  template <class T, class Make>
  [[gnu::always_inline]] void add_made(Make make, const Meta* meta) {
    new (end_) Item<T>{meta, T(make())};
    advance(sizeof(Item<T>));
  }

  template <class T, class Value>
  void add_copying(Value&& value, const Meta& meta) {
    Meta& kept = metas_[static_cast<std::size_t>(end_ - items_) / sizeof(Item<T>)];
    add<T>(static_cast<Value&&>(value), &(kept = meta));
  }

  void flush();

 private:
  [[gnu::always_inline]] void advance(std::size_t bytes) {
    if ((end_ += bytes) == limit_) flush();
  }

  Operator& owner_;
  ItemType type_;
  std::size_t output_;
  char* items_;
  char* end_;
  char* limit_;
  Meta* metas_;
};

/// Byte strings side by side. Whoever asks a function for some makes room for them first.
class Pieces {
 public:
  Pieces();
  Pieces(const Pieces& other);
  Pieces& operator=(const Pieces&) = delete;
  ~Pieces();

  /// Append a piece here, then call `end_piece`.
  std::string& bytes() { return bytes_; }
  void end_piece() { ends_[size_++] = bytes_.size(); }
  /// Or, for every piece: one that outlasts the chunk.
  void add_view(std::string_view piece) { views_[borrowed_++] = piece; }

  void make_room(std::size_t more);
  void clear();
  /// Both of these count only the pieces that were appended.
  std::size_t size() const { return size_; }
  std::string_view operator[](std::size_t at) const {
    const std::size_t start = at == 0 ? 0 : ends_[at - 1];
    return {bytes_.data() + start, ends_[at] - start};
  }
  std::span<const std::string_view> views();

 private:
  std::string bytes_;
  std::size_t size_ = 0;
  std::size_t borrowed_ = 0;
  std::size_t capacity_ = 0;
  std::size_t* ends_ = nullptr;
  std::string_view* views_ = nullptr;
};

}  // namespace tine::detail
