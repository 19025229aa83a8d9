#pragma once

#include "tine/detail/builder.hpp"
#include "tine/detail/outbox.hpp"
#include "tine/format.hpp"
#include "tine/formats/json.hpp"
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
        out.add_made<Value>([this, raw = record] { return format_.decode(*raw); }, meta);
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

/// A format that makes a schema learns the type of its values first.
template <class T, class F>
auto format_for(F format) {
  if constexpr (requires { format.template for_values<T>(); }) {
    return format.template for_values<T>();
  } else {
    return format;
  }
}

template <class F>
void connect_format(const F& format, const SinkBinding& binding) {
  if constexpr (requires { format.connect(binding); }) format.connect(binding);
}

template <class T, class F, class KeyFn, class TopicFn>
class FormatEncoder final : public Implementing<FormatEncoder<T, F, KeyFn, TopicFn>, Encoding> {
  using Value = typename Payload<T>::type;

 public:
  FormatEncoder(F format, KeyFn key_of, TopicFn topic_of)
      : format_(std::move(format)), key_of_(std::move(key_of)), topic_of_(std::move(topic_of)) {}

  void connect(const SinkBinding& binding) const override { connect_format(format_, binding); }
  void list_fields(PlanSink& sink) const override {
    if constexpr (std::derived_from<F, JsonSinkFormat>) {
      F::template list_fields<Value>([&](const SinkField& field) { add_sink_field(sink, field); });
    }
  }
  void encode(Walk& walk, OutboxWriter& outbox, Context& context) override {
    do {
      const T& value = walk.item<T>().value;
      if constexpr (!std::same_as<TopicFn, NoKey>) {
        write(value, std::invoke(topic_of_, value), outbox);
      } else if constexpr (kIsA<T, Record>) {
        write(value, is_chosen(value.topic, outbox, context) ? std::string_view(value.topic) : "",
              outbox);
      } else {
        write(value, {}, outbox);
      }
    } while (walk.next());
  }

 private:
  /// A record that is passed on still has the topic that it came from.
  bool is_chosen(const std::string& topic, const OutboxWriter& outbox, Context& context) {
    if (topic.empty() || outbox.needs_topics()) return true;
    if (topic != source_topic_ && !reads_topic(context, topic)) return true;
    source_topic_ = topic;
    return false;
  }

  void write(const T& value, std::string_view topic, OutboxWriter& outbox) {
    RawRecord raw{.topic = topic};
    const auto add = [&](const Value& payload) {
      outbox.add(raw, [&](std::string& out) {
        if constexpr (requires { format_.connect(std::declval<SinkBinding>()); }) {
          format_.encode(payload, out, topic);
        } else {
          format_.encode(payload, out);
        }
      });
    };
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
      add(*value.value);
    } else {
      add(value);
    }
  }

  F format_;
  KeyFn key_of_;
  TopicFn topic_of_;
  std::string key_;
  std::string source_topic_;
  std::conditional_t<kIsA<T, Record>, std::vector<RawHeader>, std::monostate> headers_;
};

template <class T>
[[gnu::cold]] void write_item_json(const void* item, std::string& out) {
  dump_json(static_cast<const Item<T>*>(item)->value, out);
}

}  // namespace tine::detail
