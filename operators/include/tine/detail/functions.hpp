#pragma once

#include <map>

#include "tine/detail/chunk.hpp"
#include "tine/detail/schema.hpp"

// What a front end gives the kernels: small tables of functions that know the values' types. Each
// thread has its own copy of a table. A function that takes a Walk is called once a chunk.
namespace tine {
struct Partition;
}

namespace tine::detail {

class Context;
class OutboxWriter;
struct PlanSink;
struct SinkBinding;

/// Throws tine::Error, out of line.
[[noreturn]] void throw_error(const char* what);

class Functions {
 public:
  virtual ~Functions();
  virtual Functions* clone() const = 0;
};

/// Gives `Self`, which implements `Table`, its `clone`.
template <class Self, class Table>
struct Implementing : Table {
  Functions* clone() const final {
    static_assert(std::is_copy_constructible_v<Self>,
                  "tine: each thread gets its own copy of a function, so it must be copyable");
    return new Self(static_cast<const Self&>(*this));
  }
};

class AnyOwn {
 public:
  AnyOwn(const AnyOwn& other);
  AnyOwn& operator=(const AnyOwn&) = delete;
  ~AnyOwn();

  explicit operator bool() const { return functions_ != nullptr; }

 protected:
  explicit AnyOwn(Functions* functions) : functions_(functions) {}

  Functions* functions_;
};

/// Owns a table, or none. A copy has a copy of it.
template <class Table>
class Own : public AnyOwn {
 public:
  Own(Table* made = nullptr) : AnyOwn(made) {}  // NOLINT(google-explicit-constructor)

  Table& operator*() const { return *static_cast<Table*>(functions_); }
  Table* operator->() const { return static_cast<Table*>(functions_); }
};

/// Gives any number of values for each.
class Transforming : public Functions {
 public:
  virtual ItemType output() const = 0;
  virtual void transform(Walk& walk, Output& out) = 0;
};

/// Gives one plain answer for each value.
template <class Answer>
class Judging : public Functions {
 public:
  virtual void judge(Walk& walk, Answer* answers) = 0;
};

/// Gives one encoded key or value for each value.
class Picking : public Functions {
 public:
  /// Fills in the empty schema of what it picks.
  virtual void describe(Schema& schema) const = 0;
  virtual void pick(Walk& walk, Pieces& out) = 0;
};

/// Whether a left and a right value of a join, both encoded, make a pair. It is called for each
/// pair that a scan of the store finds, and may throw BadRow.
class Matching : public Functions {
 public:
  virtual bool matches(std::string_view left, std::string_view right) = 0;
};

class Decoding : public Functions {
 public:
  virtual ItemType output() const = 0;
  /// The items are pointers to RawRecords.
  virtual void decode(Walk& walk, const Partition& from, Output& out) = 0;
};

class Encoding : public Functions {
 public:
  virtual void encode(Walk& walk, OutboxWriter& out, Context& context) = 0;
  /// What it learns holds for every copy.
  virtual void connect(const SinkBinding& binding) const = 0;
  virtual void list_fields(PlanSink& sink) const = 0;
};

struct SinkField;
void add_sink_field(PlanSink& sink, const SinkField& field);
/// Whether a source of the job has a topic of this name.
bool reads_topic(Context& context, std::string_view topic);

/// What a routing function is told.
struct Routing {
  std::size_t targets;
  TxId txid;
  /// How many values this thread has routed, counted from its own number.
  std::size_t turn;
};

inline constexpr std::size_t kEveryTarget = ~std::size_t{0};

class Choosing : public Functions {
 public:
  /// `routing` is that of the chunk's first value.
  virtual void choose(Walk& walk, Routing routing, std::size_t* targets) = 0;
};

/// A call of a function that blocks, with its own copy of its input.
class BlockingCall {
 public:
  virtual ~BlockingCall();
  /// On a thread of a pool, which it is given the number of.
  virtual void run(std::size_t thread) = 0;
  virtual void give(Output& out, const Meta& meta) = 0;
};

class Calling : public Functions {
 public:
  virtual ItemType output() const = 0;
  /// For a chunk of one value. The caller owns the call.
  virtual BlockingCall* prepare(Chunk one) = 0;
};

/// By encoded value, how often it was added. A table keeps a large one in rows of its own, and in
/// its place a stub: one entry, whose count is minus the number of distinct values.
using Tally = std::map<std::string, std::int64_t>;

class TallyFinder {
 public:
  virtual ~TallyFinder() = default;
  virtual void found(Tally& tally) = 0;

  /// A byte for each tuple on the way from the state to the tally: the index of its part.
  std::string path;
};

/// One instruction for Accumulators. Those that give a piece append it to the output.
struct AggregateStep {
  enum class Op : std::uint8_t {
    /// `bytes` is the stored working state, or the stored result if nothing is hidden.
    load,
    /// Empties it, and merges in the slots that `bytes` lists, as raw numbers of 32 bits.
    gather,
    /// `bytes` is an encoded value.
    add,
    /// The same, stamped with the position `other` and not with its origin.
    add_at,
    /// `bytes` is what `give_partial` gave.
    merge_partial,
    /// Merges the slot `other` into this one.
    merge,
    give_partial,
    give_result,
    /// Gives 1, the result and the hidden state. With `other` set, only 0 if there is no result.
    give_row,
    /// Gives 1 if merging `other` states like this one might overflow, and else 0.
    weigh,
    /// With no slot: a `load` of `stored` if `other` is set, a `merge_partial`, and a `give_row`
    /// that may give 0.
    fold,
  };

  Op op;
  std::uint32_t slot;
  std::int64_t other;
  std::string_view bytes;
  /// For an error to name.
  std::string_view key;
  std::string_view stored;
};

/// For a sum or count that leaves its range. The kernel finds the record and names the key.
[[noreturn]] void throw_overflow();

struct AggregatorFacts {
  /// What the catalog records, so that a change of aggregator is noticed.
  std::string name;
  bool merges = false;
  /// Its state owns no memory.
  bool is_flat = false;
  /// Its state gets larger with every new value.
  bool grows = false;
  bool has_tallies = false;
  bool may_overflow = false;
  /// It may go by the order of its values.
  bool uses_stamps = false;
};

/// An aggregator with any number of its states, each in a numbered slot.
class Accumulators : public Functions {
 public:
  virtual AggregatorFacts facts() const = 0;
  /// Fills in the empty schemas of the two parts of a stored aggregate.
  virtual void describe(Schema& result, Schema& hidden) const;
  /// New slots have empty states.
  virtual void resize(std::size_t slots) = 0;
  /// Adds each of the stream's values to the slot at its index.
  virtual void add(Walk& walk, const std::uint32_t* slots, TxId txid) = 0;
  /// The items are AggregateSteps.
  virtual void run(Walk& walk, TxId txid, Pieces& out) = 0;
  virtual void find_tallies(std::uint32_t slot, TallyFinder& finder);

  // Only for an aggregate of one batch, whose result is never encoded.
  virtual ItemType output() const;
  /// The items are the keys of the slots from `first` on.
  virtual void give(Walk& walk, std::uint32_t first, Output& out);
};

class Agenda;
class Entries;

/// What a processor is told, and can do, in one call.
struct ProcessorCall {
  Time time;
  Time now;
  Agenda& agenda;
  /// Its results, and then its side outputs.
  Output* const* outputs;
  /// Of whatever it emits.
  Meta meta;
  bool forgets = false;
};

void set_timer(Agenda& agenda, std::string_view name, Time at, bool by_clock);
void cancel_timer(Agenda& agenda, std::string_view name);

/// Is told of a processor's stored members, in order, and then of its outputs.
class ProcessorLayout {
 public:
  virtual ~ProcessorLayout() = default;
  /// Returns the schema to fill in.
  virtual Schema& add_value(std::string_view name) = 0;
  /// `key` is null for a list.
  virtual void add_entries(std::string_view name, Describe key, Describe value) = 0;
  virtual void add_output(const ItemType& type) = 0;
};

/// A job's processor with any number of its objects, each in a numbered slot. Its calls alternate
/// with timers and reads of the store, so this table alone is called for each record.
class Processing : public Functions {
 public:
  virtual void describe(ProcessorLayout& layout) const = 0;
  /// Adds a slot, with a copy of the prototype or with the `stored` object.
  virtual void open(std::string_view key, const std::string_view* stored) = 0;
  /// The object's lists and maps, in order.
  virtual void find_entries(std::size_t slot, Entries** found) = 0;
  virtual void start_over(std::size_t slot) = 0;
  virtual void on_record(std::size_t slot, std::string_view value, ProcessorCall& call) = 0;
  /// The timer's time is the call's.
  virtual void on_timer(std::size_t slot, std::string_view name, bool by_clock,
                        ProcessorCall& call) = 0;
  /// With no slot, it writes the prototype.
  virtual void write(std::optional<std::size_t> slot, std::string& out) const = 0;
  virtual void close_all() = 0;
};

}  // namespace tine::detail
