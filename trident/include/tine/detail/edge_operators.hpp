#pragma once

#include "tine/detail/builder.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/format.hpp"

// Where values come from bytes and go back to them.
namespace tine::detail {

template <class F>
struct WholeRecords {
  F format;
};

template <class F, bool kWhole>
class Decoding final : public Operator {
 public:
  using Value = std::conditional_t<kWhole, Record<Owned<typename F::Value>>, typename F::Value>;

  Decoding(const OperatorSetup& setup, F format) : Operator(setup), format_(std::move(format)) {}

  void push(std::size_t /*port*/, const void* data, std::size_t /*count*/) override {
    const auto& [records, partition] = *static_cast<const SourceChunk*>(data);
    metas_.resize(records.size());
    for (std::size_t at = 0; at < records.size(); ++at) {
      const RawRecord& record = records[at];
      if (!kWhole && !record.value) {
        ++context().tombstones;
        continue;
      }
      // Until a value has its time, `watermark` carries `unread_from` for event_time to use.
      metas_[at] = {
          .watermark = record.unread_from, .offset = record.offset, .partition = partition};
      try {
        if (record.fault != nullptr) [[unlikely]] {
          throw Error(record.fault);
        }
        items_.emplace_back(Item<Value>{decode(record, partition), &metas_[at]});
      } catch (...) {
        context().reject(node_id(), partition, record);
      }
    }
    if (!items_.empty()) emit(0, items_.data(), items_.size());
    items_.clear();
  }

 private:
  Value decode(const RawRecord& raw, std::uint32_t partition) {
    if constexpr (kWhole) {
      const Partition& from = context().partition(partition).partition;
      Value record{.key = std::optional<std::string>(raw.key),
                   .timestamp = raw.timestamp,
                   .topic = from.topic,
                   .partition = from.number,
                   .offset = raw.offset};
      if (raw.value) record.value.emplace(format_.decode(raw));
      for (const RawHeader& header : raw.headers) {
        record.headers.push_back(
            {std::string(header.name), std::optional<std::string>(header.value)});
      }
      return record;
    } else {
      return format_.decode(raw);
    }
  }

  F format_;
  std::vector<Item<Value>> items_;
  std::vector<Meta> metas_;
};

/// What a sink's format is given.
template <class T>
struct Payload {
  using type = T;
};
template <class V>
struct Payload<Record<V>> {
  using type = V;
};

template <class T, class F, class KeyFn>
class Encoding final : public Operator {
 public:
  Encoding(const OperatorSetup& setup, std::size_t sink, F format, KeyFn key_of)
      : Operator(setup),
        outbox_(setup.context.outbox(sink)),
        format_(std::move(format)),
        key_of_(std::move(key_of)) {}

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    each(chunk<T>(items, count), [&](const Item<T>& item) { write(item.value); });
  }

 private:
  void write(const T& value) {
    RawRecord raw;
    if constexpr (!std::same_as<KeyFn, NoKey>) {
      key_.clear();
      if constexpr (Text<ResultOf<KeyFn, T>>) {
        key_ = std::invoke(key_of_, value);
      } else {
        write_json(std::invoke(key_of_, value), key_);
      }
      raw.key = key_;
    }
    if constexpr (kIsA<T, Record>) {
      if (!raw.key) raw.key = value.key;
      raw.timestamp = value.timestamp;
      headers_.clear();
      for (const Header& header : value.headers) headers_.push_back({header.name, header.value});
      raw.headers = headers_;
      if (!value.value) return outbox_.add_tombstone(raw);
      outbox_.add(raw, [&](std::string& out) { format_.encode(*value.value, out); });
    } else {
      outbox_.add(raw, [&](std::string& out) { format_.encode(value, out); });
    }
  }

  OutboxWriter& outbox_;
  F format_;
  KeyFn key_of_;
  std::string key_;
  std::vector<RawHeader> headers_;
};

template <class T>
class JsonReply final : public Reply {
 public:
  using Reply::Reply;

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    for (const Item<T>& item : chunk<T>(items, count)) {
      std::string row;
      dump_json(item.value, row);
      add(std::move(row));
    }
  }
};

/// In a DRPC function, the stream that was made last is the reply.
template <class T>
void note_as_reply(const PlanPoint& point) {
  if (!point.node().function) return;
  PlanFunction& function = point.plan->functions[*point.node().function];
  function.result = point.outlet;
  function.make_reply = nullptr;
  if constexpr (has_json<T>()) function.make_reply = maker<JsonReply<T>>();
}

}  // namespace tine::detail
