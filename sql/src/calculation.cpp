#include "calculation.hpp"

#include <fmt/core.h>

#include "calendar.hpp"
#include "tine/detail/bad_row.hpp"
#include "tine/sql/row_json.hpp"

namespace tine::sql {
namespace {

/// Past this, rows are passed on before their chunk is full.
constexpr std::size_t kMostHeldBytes = std::size_t{1} << 20;
/// What one row expands to is given in one batch.
constexpr std::size_t kMostNestedElements = 1'000'000;

/// For a message about an expression that has failed.
std::string whereabouts(const Expr& expr, const Place& otherwise) {
  return fmt::format(", in {} at {}", abridged(text_of(expr), 200),
                     expr.place.or_else(otherwise).line());
}

JsonRowWriter writer_of(const Columns& columns, const ColumnList& layout) {
  ColumnList known = layout;
  std::erase(known, kNoColumn);
  Selection all = Flow{.layout = layout}.select(columns, known);
  return {std::move(all.types), std::move(all.slots)};
}

std::string shown(const JsonRowWriter& writer, const Value* row) {
  std::string json;
  writer.write(row, json);
  return json;
}

/// Steps whose columns are indexes in a frame.
struct Program {
  Program(const Columns& columns, const Flow& flow, const ColumnList& wanted)
      : steps(flow.steps), input(writer_of(columns, flow.layout)) {
    ColumnSet used = set_of(wanted);
    for (const RowStep& step : steps) add_columns(step.expr, used);
    const auto adds_columns = [](const RowStep& step) { return step.column != kNoColumn; };
    keeps_rows = wanted == flow.layout && std::ranges::none_of(steps, adds_columns);
    ColumnList frame;
    for (std::size_t at = 0; at < flow.layout.size(); ++at) {
      if (!keeps_rows && !used.contains(flow.layout[at])) continue;
      copied.push_back(at);
      frame.push_back(flow.layout[at]);
    }
    const auto add = [&](ColumnId& column) {
      frame.push_back(std::exchange(column, frame.size()));
    };
    for (RowStep& step : steps) {
      notes.push_back(whereabouts(step.expr, step.place));
      step.expr = for_layout(step.expr, frame);
      if (adds_columns(step)) add(step.column);
      if (step.ordinal) add(*step.ordinal);
      retimes |= step.does == RowStep::Does::retime;
      trails += step.trails;
    }
    if (!keeps_rows) outputs = Flow{.layout = frame}.select(columns, wanted).slots;
    frame_size = frame.size();
  }

  std::vector<RowStep> steps;
  std::vector<std::string> notes;
  JsonRowWriter input;
  /// The input is its own frame, and is passed on as it is.
  bool keeps_rows = false;
  /// The input's slots that begin the frame.
  std::vector<std::size_t> copied;
  std::vector<std::size_t> outputs;
  std::size_t frame_size = 0;
  bool retimes = false;
  Duration trails{0};
};

class Calculation final : public Implementing<Calculation, Transforming> {
 public:
  explicit Calculation(std::shared_ptr<const Program> program)
      : program_(std::move(program)),
        frame_(program_->frame_size),
        arenas_(program_->steps.size() + 1) {}

  ItemType output() const override { return item_type<Row>(); }

  void transform(Walk& walk, Output& out) override {
    const Program& program = *program_;
    if (walk.at == 0) free_from(0);
    do {
      const Item<Row>& item = walk.item<Row>();
      make_room(0, out);
      if (program.retimes) {
        meta_ = *item.meta;
        meta_.watermark = shifted(meta_.watermark, -program.trails);
      }
      Value* next = frame_.data();
      if (!program.keeps_rows) {
        for (const std::size_t slot : program.copied) *next++ = item.value.values[slot];
      }
      try {
        run(program.steps.data(), item, program.keeps_rows ? item.value.values : frame_.data(), 0,
            out);
      } catch (const Misconfigured&) {
        throw;
      } catch (const Error& error) {
        blame(item, error);
      }
    } while (walk.next());
  }

 private:
  void free_from(std::size_t depth) {
    for (Arena& arena : std::span(arenas_).subspan(depth)) arena.reset();
  }

  [[gnu::always_inline]] void make_room(std::size_t depth, Output& out) {
    if (arenas_[depth].bytes() <= kMostHeldBytes) return;
    out.flush();
    free_from(depth);
  }

  /// `depth` is how many expansions it is inside.
  [[gnu::always_inline]] void run(const RowStep* step, const Item<Row>& item, const Value* frame,
                                  std::size_t depth, Output& out) {
    const Program& program = *program_;
    Arena& arena = arenas_[depth];
    for (const RowStep* const end = program.steps.data() + program.steps.size(); step != end;
         ++step) {
      running_ = step;
      const Value value = step->expr(frame, arena);
      if (step->does == RowStep::Does::filter) {
        if (!value.is_true()) return;
      } else if (step->does == RowStep::Does::compute) {
        frame_[step->column] = value;
      } else if (step->does == RowStep::Does::retime) {
        meta_.time = Time(Duration(floor_quotient(value.whole, 1000))) - step->before;
        if (step->ranks)
          meta_.rank = static_cast<std::uint32_t>(floor_remainder(value.whole, 1000));
      } else {
        return expand(step, value.items(), item, depth + 1, out);
      }
    }
    Row row = item.value;
    if (!program.keeps_rows) {
      Value* next = arena.make<Value>(program.outputs.size());
      row.values = next;
      for (const std::size_t slot : program.outputs) *next++ = frame[slot];
    }
    program.retimes ? out.add_copying<Row>(row, meta_) : out.add<Row>(row, item.meta);
  }

  [[gnu::noinline]] void expand(const RowStep* step, std::span<const Value> elements,
                                const Item<Row>& item, std::size_t depth, Output& out) {
    static constexpr Value kAbsent{};
    nested_ = depth == 1 ? 0 : nested_ + elements.size();
    if (nested_ > kMostNestedElements)
      throw Error(fmt::format(
          "functions that give rows may, inside one another, give at most {} for one row",
          kMostNestedElements));
    const bool is_padded = elements.empty() && step->keeps_empty;
    std::int64_t number = 0;
    for (const Value& element : is_padded ? std::span(&kAbsent, 1) : elements) {
      make_room(depth, out);
      frame_[step->column] = element;
      if (step->ordinal) frame_[*step->ordinal] = is_padded ? kAbsent : whole_value(++number);
      run(step + 1, item, frame_.data(), depth, out);
    }
  }

  void blame(const Item<Row>& item, const Error& error) const {
    // It failed in the same way when it came, and was left out then.
    if (item.value.weight < 0) return;
    const std::string cause =
        error.what() +
        (running_ == nullptr
             ? ""
             : program_->notes[static_cast<std::size_t>(running_ - program_->steps.data())]);
    if (item.meta->partition != kNoPartition) throw Error(cause);
    throw BadRow(cause, shown(program_->input, item.value.values));
  }

  std::shared_ptr<const Program> program_;
  std::vector<Value> frame_;
  const RowStep* running_ = nullptr;
  Meta meta_;
  std::size_t nested_ = 0;
  /// By depth.
  std::vector<Arena> arenas_;
};

class Condition final : public Implementing<Condition, Matching> {
 public:
  Condition(const Columns& columns, const Expr& condition, const ColumnList& left,
            const ColumnList& right, const Place& place)
      : condition_(for_layout(condition, left + right)),
        note_(whereabouts(condition, place)),
        left_(types_of(columns, left)),
        right_(types_of(columns, right)),
        writer_(writer_of(columns, left + right)),
        frame_(left.size() + right.size()) {}

  bool matches(std::string_view left, std::string_view right) override {
    arena_.reset();
    ByteReader lefts(left);
    ByteReader rights(right);
    read_values(right_, rights, read_values(left_, lefts, frame_.data(), arena_), arena_);
    try {
      return condition_(frame_.data(), arena_).is_true();
    } catch (const Misconfigured&) {
      throw;
    } catch (const Error& error) {
      throw BadRow(error.what() + note_, shown(writer_, frame_.data()));
    }
  }

 private:
  Expr condition_;
  std::string note_;
  std::vector<Type> left_;
  std::vector<Type> right_;
  JsonRowWriter writer_;
  std::vector<Value> frame_;
  Arena arena_;
};

}  // namespace

Own<Transforming> calculation(const Columns& columns, const Flow& flow, const ColumnList& wanted) {
  return new Calculation(std::make_shared<const Program>(columns, flow, wanted));
}

Own<Matching> matching(const Columns& columns, const Expr& condition, const ColumnList& left,
                       const ColumnList& right, const Place& place) {
  return new Condition(columns, condition, left, right, place);
}

}  // namespace tine::sql
