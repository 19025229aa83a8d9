#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tine/detail/registration.hpp"
#include "tine/error.hpp"
#include "tine/record.hpp"

namespace tine {

/// The framing of Confluent's serializers, with no call to a schema registry.
struct Confluent {
  /// A sink needs it. A source that has it takes no other; one that lacks it takes any.
  std::optional<std::uint32_t> schema_id;
  /// The message's place in its .proto file: {0} is the first, {1, 0} the first inside the second.
  std::vector<std::int32_t> message_index = {0};
};

namespace detail {

/// A class that protoc generated. Only the job links Protobuf.
template <class M>
concept ProtobufMessage = requires(M message, std::string out) {
  { message.ParsePartialFromArray(out.data(), 0) } -> std::same_as<bool>;
  { message.AppendPartialToString(&out) } -> std::same_as<bool>;
  { message.IsInitialized() } -> std::same_as<bool>;
  message.InitializationErrorString();
  message.GetTypeName();
};

/// The message inside `framed`. Throws Error if the frame is not what `expected` describes.
std::string_view strip_confluent_frame(std::string_view framed, const Confluent& expected);
void write_confluent_frame(const Confluent& frame, std::string& out);
void write_message_index(const std::vector<std::int32_t>& index, std::string& out);
[[noreturn]] void refuse_protobuf(std::string_view type, std::string_view bytes);

template <class Message>
class ProtobufFormat {
 public:
  using Value = Message;

  explicit ProtobufFormat(std::optional<Confluent> frame) : frame_(std::move(frame)) {}

  Message decode(const RawRecord& record) const {
    const std::string_view bytes =
        frame_ ? strip_confluent_frame(*record.value, *frame_) : *record.value;
    Message message;
    if (bytes.size() > std::size_t{std::numeric_limits<int>::max()} ||
        !message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      refuse_protobuf(message.GetTypeName(), bytes);
    }
    require_fields(message);
    return message;
  }

  void encode(const Message& message, std::string& out) const {
    require_fields(message);
    if (frame_) write_confluent_frame(*frame_, out);
    if (!message.AppendPartialToString(&out)) throw Error("a Protobuf message is over 2 GiB");
  }

 private:
  static void require_fields(const Message& message) {
    if (message.IsInitialized()) return;
    throw Error("the Protobuf message " + std::string(message.GetTypeName()) +
                " lacks required fields: " + message.InitializationErrorString());
  }

  std::optional<Confluent> frame_;
};

/// Of a FileDescriptor, with the files that it imports. A registry has Protobuf's own.
template <class File>
SchemaText proto_schema_of(const File& file) {
  SchemaText schema{SchemaText::Type::protobuf, file.DebugString(), std::string(file.name())};
  for (int at = 0; at < file.dependency_count(); ++at) {
    if (std::string_view(file.dependency(at)->name()).starts_with("google/protobuf/")) continue;
    schema.imports.push_back(proto_schema_of(*file.dependency(at)));
  }
  return schema;
}

template <class Message>
class RegisteredProtobufFormat {
 public:
  static_assert(
      requires { Message::descriptor(); },
      "tine: a message with optimize_for = LITE_RUNTIME has no schema to register");

  explicit RegisteredProtobufFormat(const Registered& how) : registration_(schema(), how.subject) {
    std::vector<std::int32_t> index;
    for (auto* type = Message::descriptor(); type != nullptr; type = type->containing_type()) {
      index.insert(index.begin(), type->index());
    }
    write_message_index(index, index_);
  }

  void connect(const SinkBinding& binding) const { registration_.connect(binding); }
  void encode(const Message& message, std::string& out, std::string_view topic = {}) {
    registration_.write_frame(topic, out);
    ProtobufFormat<Message>(std::nullopt).encode(message, out += index_);
  }

 private:
  static SchemaText schema() {
    SchemaText made = proto_schema_of(*Message::descriptor()->file());
    made.name = Message::descriptor()->full_name();
    return made;
  }

  Registration registration_;
  std::string index_;
};

}  // namespace detail

/// For a source or a sink: one Protobuf message a record.
template <detail::ProtobufMessage Message>
detail::ProtobufFormat<Message> protobuf(std::optional<Confluent> frame = {}) {
  return detail::ProtobufFormat<Message>(std::move(frame));
}

/// For a Kafka sink. It registers the message's .proto file, and those that it imports.
template <detail::ProtobufMessage Message, std::same_as<Registered> How>
detail::RegisteredProtobufFormat<Message> protobuf(const How& how) {
  return detail::RegisteredProtobufFormat<Message>(how);
}

}  // namespace tine
