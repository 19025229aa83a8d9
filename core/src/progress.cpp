#include "tine/detail/progress.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <utility>
#include "tine/detail/parse_number.hpp"

namespace tine::detail {
namespace {

template <class Number>
bool read_number(std::string_view text, Number& number) {
  return parse_number(text, number) && text.front() != '-';
}

/// Splits NAME:FIRST@SECOND.
template <class First>
bool read_address(std::string_view text, std::string& name, First& first, std::int64_t& second) {
  const std::size_t at = text.rfind('@');
  const std::size_t colon = text.rfind(':', at);
  if (at == std::string_view::npos || colon == std::string_view::npos || colon == 0) return false;
  name = text.substr(0, colon);
  return read_number(text.substr(colon + 1, at - colon - 1), first) &&
         read_number(text.substr(at + 1), second);
}

}  // namespace

void add_span(TimeSpans& spans, Time start, Time end) {
  constexpr std::size_t kMaxSpans = 64;
  if (start >= end) return;
  auto next = spans.upper_bound(start);
  if (next != spans.begin() && std::prev(next)->second >= start) start = (--next)->first;
  for (; next != spans.end() && next->first <= end; next = spans.erase(next)) {
    end = std::max(end, next->second);
  }
  spans.emplace(start, end);
  if (spans.size() <= kMaxSpans) return;
  const auto gap_after = [](auto span) { return std::next(span)->first - span->second; };
  auto nearest = spans.begin();
  for (auto span = spans.begin(); std::next(span) != spans.end(); ++span) {
    if (gap_after(span) < gap_after(nearest)) nearest = span;
  }
  nearest->second = std::next(nearest)->second;
  spans.erase(std::next(nearest));
}

std::string unspent(const Progress& progress, const std::string& flag) {
  std::string fresh = flag;
  for (int turn = 2; progress.spent_flags.contains(fresh); ++turn) {
    fresh = fmt::format("{}@{}", flag, turn);
  }
  return fresh;
}

void end_fill(Progress& progress) {
  Fill fill = std::exchange(progress.fill, std::nullopt).value();
  for (auto& [id, end] : fill.ends) {
    for (const auto& [state, drops] : progress.partitions[id].late_drops)
      end.late_drops[state] += drops;
    progress.partitions.set(id, std::move(end));
  }
  for (const auto& [source, time] : fill.watermarks) progress.watermarks[source] = time;
  progress.closed_ahead = std::move(fill.closed_ahead);
  for (const char* const name : {"records", "tombstones"}) {
    if (progress.counters.contains(name)) progress.counters[name] = fill.counters[name];
  }
}

void add_late_drops(Progress& progress, const LateDrops& drops) {
  for (const auto& [where, records] : drops) {
    const auto& [id, state] = where;
    if (id >= progress.partitions.size()) {
      progress.late_drops[state] += records;
      continue;
    }
    PartitionProgress known = progress.partitions[id];
    known.late_drops[state] += records;
    progress.partitions.set(id, std::move(known));
  }
}

std::vector<LateDrop> late_drops_of(const Progress& progress) {
  std::vector<LateDrop> drops;
  for (const PartitionProgress& known : progress.partitions) {
    for (const auto& [state, records] : known.late_drops) {
      drops.push_back(
          {state, known.source, known.partition.topic, known.partition.number, records});
    }
  }
  for (const auto& [state, records] : progress.late_drops) {
    drops.push_back({.state = state, .records = records});
  }
  return drops;
}

RecordAddress parse_record_address(std::string_view text) {
  RecordAddress address;
  const std::size_t mark = text.find('#', text.rfind('@'));
  if (!read_address(text.substr(0, mark), address.source, address.partition, address.offset) ||
      (mark != std::string_view::npos && !read_number(text.substr(mark + 1), address.check))) {
    throw Error(fmt::format("\"{}\" is not SOURCE:PARTITION@OFFSET, such as bids:0@41", text));
  }
  if (const std::size_t slash = address.source.find('/'); slash != std::string::npos) {
    address.topic = address.source.substr(slash + 1);
    address.source.resize(slash);
  }
  return address;
}

std::string record_address(const Progress& progress, std::size_t partition, std::int64_t offset) {
  const PartitionProgress& named = progress.partitions.at(partition);
  const bool one_topic = std::ranges::none_of(progress.partitions, [&](const auto& other) {
    return !other.retired && other.source == named.source &&
           other.partition.topic != named.partition.topic;
  });
  return fmt::format("{}{}:{}@{}", named.source, one_topic ? "" : "/" + named.partition.topic,
                     named.partition.number, offset);
}

std::size_t find_partition(const Progress& progress, const RecordAddress& address) {
  std::optional<std::size_t> found;
  for (std::size_t id = 0; id < progress.partitions.size(); ++id) {
    const PartitionProgress& known = progress.partitions[id];
    const Partition& partition = known.partition;
    if (known.retired || known.source != address.source || partition.number != address.partition)
      continue;
    if (!address.topic.empty() && partition.topic != address.topic) continue;
    if (found) {
      throw Error(fmt::format("source \"{0}\" reads several topics; write {0}/TOPIC:{1}@{2}",
                              address.source, address.partition, address.offset));
    }
    found = id;
  }
  if (found) return *found;
  if (!progress.watermarks.contains(address.source)) {
    throw Error(fmt::format("the job has no source \"{}\"", address.source));
  }
  throw Error(fmt::format("source \"{}\" has no partition {}{}", address.source, address.partition,
                          address.topic.empty() ? "" : " of topic " + address.topic));
}

RowAddress parse_row_address(std::string_view text) {
  RowAddress address;
  if (!read_address(text, address.sink, address.txid, address.row)) {
    throw Error(fmt::format("\"{}\" is not SINK:TXID@ROW, such as alerts:12@3", text));
  }
  return address;
}

}  // namespace tine::detail
