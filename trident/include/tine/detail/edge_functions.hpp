#pragma once

#include "tine/detail/builder.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/outbox.hpp"
#include "tine/format.hpp"
#include "tine/source.hpp"

// A job's formats, as the tables that sources and sinks call.
namespace tine::detail {

template <class F>
struct WholeRecords {
  F format;
};

template <class F, bool kWhole>
class FormatDecoder final : public Implementing<FormatDecoder<F, kWhole>, SourceFormatting> {
 public:
  using Value = std::conditional_t<kWhole, Record<Owned<typename F::Value>>, typename F::Value>;

  explicit FormatDecoder(F format) : format_(std::move(format)) {}

  void configure(SourceOptions& options) const override {
    if constexpr (requires { format_.configure(options); }) format_.configure(options);
  }
  ItemType output() const override { return item_type<Value>(); }
  void decode(Walk& walk, const Partition& from, Output& out) override {
    do {
      const auto& [meta, record] = walk.item<const RawRecord*>();
      if (record->fault != nullptr) throw_error(record->fault);
      if constexpr (kWhole) {
        out.add<Value>(whole(*record, from), meta);
      } else {
        out.add<Value>(format_.decode(*record), meta);
      }
    } while (walk.next());
  }

 private:
  Value whole(const RawRecord& raw, const Partition& from) {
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
  }

  F format_;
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
class FormatEncoder final : public Implementing<FormatEncoder<T, F, KeyFn>, Encoding> {
 public:
  FormatEncoder(F format, KeyFn key_of) : format_(std::move(format)), key_of_(std::move(key_of)) {}

  void encode(Walk& walk, OutboxWriter& outbox) override {
    do {
      write(walk.item<T>().value, outbox);
    } while (walk.next());
  }

 private:
  void write(const T& value, OutboxWriter& outbox) {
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
      if (!value.value) return outbox.add_tombstone(raw);
      outbox.add(raw, [&](std::string& out) { format_.encode(*value.value, out); });
    } else {
      outbox.add(raw, [&](std::string& out) { format_.encode(value, out); });
    }
  }

  F format_;
  KeyFn key_of_;
  std::string key_;
  std::conditional_t<kIsA<T, Record>, std::vector<RawHeader>, std::monostate> headers_;
};

template <class T>
[[gnu::cold]] void write_item_json(const void* item, std::string& out) {
  dump_json(static_cast<const Item<T>*>(item)->value, out);
}

}  // namespace tine::detail
