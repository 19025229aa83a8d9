#include "tine/detail/queries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "lone_context.hpp"
#include "tine/detail/function_call.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/detail/state_reader.hpp"
#include "tine/detail/whole_rows.hpp"

namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kRowsBetweenClockChecks = 256;
/// A page token is this version, then the first key of the page.
constexpr char kPageVersion = 1;

/// A state as queries show it.
class ShownState {
 public:
  ShownState(const View& view, const Plan* plan, const std::string& name) {
    const Catalog& catalog = view.catalog();
    std::vector<StateSpec> offered;
    for (const StateSpec& spec : catalog.states) {
      if (!spec.internal && spec.name == name) spec_ = &spec;
    }
    if (spec_ == nullptr) {
      std::ranges::remove_copy_if(catalog.states, std::back_inserter(offered),
                                  &StateSpec::internal);
      throw Refusal(Reason::not_found,
                    fmt::format("the job {} has no state \"{:.100}\"; its states are: {}",
                                catalog.job, name, names_of(offered)));
    }
    id_ = static_cast<StateId>(spec_ - catalog.states.data());
    if (has_windows()) whole_.emplace(view, catalog.states, id_);
    if (plan == nullptr) return;
    for (const PlanState& state : plan->states) {
      if (state.spec.name == name && state.present) presented_ = &state;
    }
  }

  StateId id() const { return id_; }
  const StateSpec& spec() const { return *spec_; }
  bool has_windows() const { return spec_->window.kind != WindowShape::Kind::none; }
  /// Whether it is shown as the parts that overlapping windows share, and not as their results.
  bool shows_panes() const {
    return presented_ == nullptr && spec_->window.slide > Duration(0) &&
           spec_->window.slide < spec_->window.size;
  }

  void append_value(const StoredRow& row, std::string& out) const {
    const std::string_view value = whole_ ? whole_->value_of(row) : row.value;
    if (presented_ == nullptr) return value_to_json(spec_->value, value, out);
    value_to_json(spec_->value, presented_->present(value), out);
  }

  /// Whether the value that was last appended has a window in several parts.
  bool showed_parts() const {
    return whole_ && whole_->has_parts() && presented_ == nullptr && !shows_panes();
  }

  void append_row(const StoredRow& row, std::string& out) const {
    out += R"({"key":)";
    key_to_json(spec_->key, row.key, out);
    out += R"(,"value":)";
    append_value(row, out);
    out += showed_parts() ? R"(,"in_parts":true})" : "}";
  }

 private:
  const StateSpec* spec_ = nullptr;
  const PlanState* presented_ = nullptr;
  StateId id_ = 0;
  mutable std::optional<WholeRows> whole_;
};

void check_count(std::string_view what, std::size_t count, std::uint32_t most) {
  if (count == 0 || count > most) {
    throw Error(fmt::format("{} must be from 1 to {}, not {}", what, most, count));
  }
}

/// `to` is empty for no end.
struct KeyRange {
  std::string from;
  std::string to;
};

KeyRange key_range(const Schema& key, const ScanRange& range) {
  KeyRange keys;
  if (!range.prefix.empty()) {
    keys.from = prefix_from_text(key, range.prefix);
    keys.to = prefix_end(keys.from);
  }
  if (!range.from.empty()) keys.from = std::max(keys.from, bound_from_text(key, range.from));
  if (!range.to.empty()) {
    const std::string to = bound_from_text(key, range.to);
    if (keys.to.empty() || (!to.empty() && to < keys.to)) keys.to = to;
  }
  if (!range.page.empty()) {
    if (range.page.front() != kPageVersion) {
      throw Error("that is not a page; pass the next_page of the reply before, unchanged");
    }
    keys.from = std::max(keys.from, range.page.substr(1));
  }
  return keys;
}

/// Keeps the best `count` rows that it is offered.
class Leaders {
 public:
  struct Row {
    std::string rank;
    std::string key;
    std::string value;
  };

  explicit Leaders(std::size_t count) : count_(count) {}

  void offer(std::string_view rank, const StoredRow& row) {
    if (rows_.size() == count_) {
      const Row& worst = rows_.front();
      if (rank < worst.rank || (rank == worst.rank && row.key > worst.key)) return;
      bytes_ -= worst.key.size() + worst.value.size();
      std::ranges::pop_heap(rows_, better);
      rows_.pop_back();
    }
    bytes_ += row.key.size() + row.value.size();
    if (bytes_ > 4 * kMaxReplyBytes) ReplySize::refuse("ask for fewer rows");
    rows_.push_back({std::string(rank), std::string(row.key), std::string(row.value)});
    std::ranges::push_heap(rows_, better);
  }

  std::vector<Row> best_first() && {
    std::ranges::sort_heap(rows_, better);
    return std::move(rows_);
  }

 private:
  static bool better(const Row& a, const Row& b) {
    return std::tie(b.rank, a.key) < std::tie(a.rank, b.key);
  }

  std::size_t count_;
  std::size_t bytes_ = 0;
  /// A heap with the worst in front.
  std::vector<Row> rows_;
};

}  // namespace

QueryReply Queries::get(const std::string& name, const std::vector<std::string>& keys,
                        const ReadOptions& options) {
  if (!keys.empty()) check_count("the number of keys", keys.size(), kMaxQueryRows);
  const auto view = await(options, Clock::now() + options.timeout).view;
  const ShownState state(*view, plan_.get(), name);

  std::vector<std::string> encoded_keys;
  encoded_keys.reserve(keys.size());
  if (state.spec().key.kind == Schema::Kind::nothing) {
    if (!keys.empty()) throw Error(fmt::format("state \"{}\" is one value; give no key", name));
    encoded_keys.emplace_back();
  } else if (keys.empty()) {
    throw Error(
        fmt::format("state \"{}\" has keys of type {}; give some, or list rows by a limit, a "
                    "prefix or the top values",
                    name, to_string(state.spec().key)));
  }
  for (const std::string& key : keys) encoded_keys.push_back(key_from_text(state.spec().key, key));

  std::vector<KeyRef> refs;
  refs.reserve(encoded_keys.size());
  for (const std::string& key : encoded_keys) {
    refs.push_back({key, view->catalog().shard_of(state.id(), key)});
  }
  QueryReply reply{view->txid(), std::vector<std::string>(refs.size(), "null")};
  ReplySize size;
  view->get(state.id(), refs, [&](std::size_t index, const StoredRow& row) {
    reply.rows[index].clear();
    state.append_value({refs[index].key, row.value}, reply.rows[index]);
    size.add(reply.rows[index]);
  });
  return reply;
}

QueryReply Queries::scan(const std::string& name, const ScanRange& range,
                         const ReadOptions& options) {
  check_count("the size of a page", range.limit, kMaxQueryRows);
  const Deadline deadline = Clock::now() + options.timeout;
  const auto view = await(options, deadline).view;
  const ShownState state(*view, plan_.get(), name);
  const auto [from, to] = key_range(state.spec().key, range);

  QueryReply reply{view->txid()};
  if (!to.empty() && to <= from) return reply;
  ReplySize size;
  const auto cursor = scan_all(*view, state.id(), from, to);
  while (const StoredRow* row = cursor->next()) {
    std::string json;
    if (reply.rows.size() < range.limit) state.append_row(*row, json);
    if (json.empty() || !size.fits(json)) {
      if (reply.rows.empty()) ReplySize::refuse("one row is that large, so use `tine dump`");
      reply.next_page = kPageVersion + std::string(row->key);
      break;
    }
    reply.rows.push_back(std::move(json));
    if (reply.rows.size() % kRowsBetweenClockChecks == 0) check_time(deadline);
  }
  return reply;
}

QueryReply Queries::top(const std::string& name, std::uint32_t count, const std::string& field,
                        const ReadOptions& options) {
  check_count("the N of a top N", count, kMaxQueryRows);
  const Deadline deadline = Clock::now() + options.timeout;
  const auto view = await(options, deadline).view;
  const ShownState state(*view, plan_.get(), name);
  if (state.shows_panes()) {
    throw Error(
        fmt::format("state \"{}\" is shown as parts of its sliding windows, which have no "
                    "rank; for windows of time, ask the running job",
                    name));
  }
  std::optional<ValueOrder> order;
  if (!state.has_windows()) order.emplace(state.spec().value, field);

  Leaders leaders(count);
  std::string rank;
  std::string json;
  std::size_t seen = 0;
  for (std::uint32_t shard = 0; shard < view->catalog().shards; ++shard) {
    const auto cursor = view->scan(state.id(), static_cast<Shard>(shard), {}, {});
    while (const StoredRow* row = cursor->next()) {
      rank.clear();
      if (order) {
        order->append_rank(row->value, rank);
      } else {
        json.clear();
        state.append_value(*row, json);
        if (state.showed_parts()) {
          throw Error(
              fmt::format("state \"{}\" has a large window that is stored in parts, which have no "
                          "rank; ask the running job",
                          name));
        }
        append_windows_rank(state.spec().value, json, field, rank);
      }
      leaders.offer(rank, *row);
      if (++seen % kRowsBetweenClockChecks == 0) check_time(deadline);
    }
  }

  QueryReply reply{view->txid()};
  ReplySize size;
  for (const Leaders::Row& row : std::move(leaders).best_first()) {
    state.append_row({row.key, row.value}, reply.rows.emplace_back());
    size.add(reply.rows.back());
  }
  return reply;
}

QueryReply Queries::call(const std::string& function, const std::string& arguments,
                         std::uint32_t row_limit, const ReadOptions& options) {
  if (!plan_) throw Error("only a running job can call a function");
  check_count("the row limit", row_limit, kMaxCallRows);
  const Deadline deadline = Clock::now() + options.timeout;
  const auto view = await(options, deadline).view;
  return {view->txid(), call_function(*plan_, function, arguments, view, {deadline, row_limit})};
}

QueryReply Queries::sql(const std::string& select, const ReadOptions& options) {
  if (!plan_ || !plan_->answer_sql) return QueryService::sql(select, options);
  const Deadline deadline = Clock::now() + options.timeout;
  const auto view = await(options, deadline).view;
  const auto scan = [&](const std::string& name, std::string_view prefix, const auto& visit) {
    const ShownState state(*view, plan_.get(), name);
    const std::string end = prefix_end(prefix);
    const auto cursor = scan_all(*view, state.id(), prefix, end);
    std::string json;
    for (std::size_t seen = 1; const StoredRow* row = cursor->next(); ++seen) {
      json.clear();
      state.append_row(*row, json);
      visit(json);
      if (seen % kRowsBetweenClockChecks == 0) check_time(deadline);
    }
  };
  QueryReply reply = plan_->answer_sql(
      select, {view->catalog().states, scan, [&](const Plan& plan) { run_alone(plan, deadline); }});
  reply.txid = view->txid();
  return reply;
}

void Queries::dump(const std::string& name,
                   const std::function<void(std::string_view)>& visit) const {
  const auto view = latest_.get().view;
  const ShownState state(*view, plan_.get(), name);
  std::string json;
  const auto cursor = scan_all(*view, state.id());
  while (const StoredRow* row = cursor->next()) {
    json.clear();
    state.append_row(*row, json);
    visit(json);
  }
}

}  // namespace tine::detail
