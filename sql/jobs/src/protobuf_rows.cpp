// Protobuf messages, by a .proto file that is read when the job is built.
#include <fmt/format.h>
#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/dynamic_message.h>

#include "row_formats.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/formats/protobuf.hpp"
#include "tine/formats/text.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

namespace proto = google::protobuf;
using proto::FieldDescriptor;

class ProtoFiles final : public proto::compiler::MultiFileErrorCollector {
 public:
  explicit ProtoFiles(const std::filesystem::path& folder) {
    tree_.MapPath("", folder.string());
    files_.RecordErrorsTo(this);
  }

  const proto::Descriptor& message(const std::string& path, const std::string& name) {
    const proto::FileDescriptor* const file = pool_.FindFileByName(path);
    if (file == nullptr)
      throw Error(failure_.empty() ? "cannot read " + path + ", which must be in the job's folder"
                                   : failure_);
    if (name.empty() && file->message_type_count() == 1) return *file->message_type(0);
    for (const std::string& full : {name, file->package() + "." + name}) {
      if (const proto::Descriptor* const found = pool_.FindMessageTypeByName(full)) return *found;
    }
    std::vector<std::string> names;
    for (int at = 0; at < file->message_type_count(); ++at)
      names.push_back(file->message_type(at)->full_name());
    throw Error(fmt::format("write message = '...', with one that {} has: {}", path,
                            fmt::join(names, ", ")));
  }

  void AddError(const std::string& file, int line, int column,
                const std::string& message) override {
    if (failure_.empty())
      failure_ = line < 0 ? fmt::format("{}: {}", file, message)
                          : fmt::format("{}:{}:{}: {}", file, line + 1, column + 1, message);
  }

 private:
  proto::compiler::DiskSourceTree tree_;
  proto::DescriptorPoolDatabase built_in_{*proto::DescriptorPool::generated_pool()};
  proto::compiler::SourceTreeDescriptorDatabase files_{&tree_, &built_in_};
  proto::DescriptorPool pool_{&files_, files_.GetValidationErrorCollector()};
  std::string failure_;

 public:
  /// It is destroyed before the pool.
  proto::DynamicMessageFactory factory;
};

/// Reads one field as one type.
struct ProtoField {
  ProtoField(const proto::Descriptor& message, const Type& wanted) : type(wanted) {
    std::vector<std::string> names;
    for (int at = 0; at < message.field_count(); ++at) {
      names.push_back(message.field(at)->name());
      if (names.back() == type.field || (field == nullptr && same_name(names.back(), type.field)))
        field = message.field(at);
    }
    if (field == nullptr)
      throw Error(fmt::format("{} has no field \"{}\"{}", message.full_name(), type.field,
                              suggestion(type.field, names)));
    if (field->is_repeated() != (type.kind == Kind::array) || !fits(one())) {
      throw Error(fmt::format("the field {} is {}{}, which cannot be read as {}",
                              field->full_name(), field->is_repeated() ? "repeated " : "",
                              field->message_type() != nullptr ? field->message_type()->full_name()
                                                               : field->type_name(),
                              name_of(type)));
    }
  }

  const Type& one() const { return field->is_repeated() ? type.element() : type; }
  bool is_time() const { return one().kind == Kind::timestamp || one().kind == Kind::timestamptz; }

  bool fits(const Type& wanted) {
    if (const proto::Descriptor* const inner = field->message_type()) {
      const std::string& file = inner->file()->name();
      if (file == "google/protobuf/timestamp.proto") return is_time();
      if (file == "google/protobuf/wrappers.proto") {
        parts.emplace_back(*inner, named(wanted, "value"));
        return true;
      }
      for (const Type& part : wanted.parts) parts.emplace_back(*inner, part);
      return wanted.kind == Kind::record;
    }
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_BOOL:
        return wanted.kind == Kind::boolean;
      case FieldDescriptor::CPPTYPE_FLOAT:
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return wanted.is_float();
      case FieldDescriptor::CPPTYPE_ENUM:
        return wanted.kind == Kind::text || wanted.is_whole();
      case FieldDescriptor::CPPTYPE_STRING:
        if (field->type() == FieldDescriptor::TYPE_BYTES) return wanted.kind == Kind::bytea;
        return wanted.kind >= Kind::numeric && wanted.kind < Kind::array &&
               wanted.kind != Kind::bytea;
      default:
        return wanted.is_number() || is_time();
    }
  }

  Value read(const proto::Message& message, const TimeReading& times, Arena& arena) const try {
    const proto::Reflection& fields = *message.GetReflection();
    if (!field->is_repeated())
      return field->has_presence() && !fields.HasField(message, field)
                 ? Value()
                 : read_one(message, -1, times, arena);
    std::vector<Value> items;
    for (int at = 0; at < fields.FieldSize(message, field); ++at)
      items.push_back(read_one(message, at, times, arena));
    return kept(items, arena);
  } catch (const Error& error) {
    throw Error(fmt::format("Protobuf field {}: {}", field->name(), error.what()));
  }

  /// `index` is below 0 unless the field is repeated.
  Value read_one(const proto::Message& message, int index, const TimeReading& times,
                 Arena& arena) const {
    using Fields = proto::Reflection;
    const auto get = [&](auto single, auto repeated) -> decltype(auto) {
      const Fields& fields = *message.GetReflection();
      return index < 0 ? (fields.*single)(message, field)
                       : (fields.*repeated)(message, field, index);
    };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_BOOL:
        return flag_value(get(&Fields::GetBool, &Fields::GetRepeatedBool));
      case FieldDescriptor::CPPTYPE_FLOAT:
        return real_value(get(&Fields::GetFloat, &Fields::GetRepeatedFloat));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return cast_value({Kind::double_precision}, one(),
                          real_value(get(&Fields::GetDouble, &Fields::GetRepeatedDouble)), {},
                          arena);
      case FieldDescriptor::CPPTYPE_INT32:
        return from_whole(get(&Fields::GetInt32, &Fields::GetRepeatedInt32), times, arena);
      case FieldDescriptor::CPPTYPE_INT64:
        return from_whole(get(&Fields::GetInt64, &Fields::GetRepeatedInt64), times, arena);
      case FieldDescriptor::CPPTYPE_UINT32:
        return from_whole(get(&Fields::GetUInt32, &Fields::GetRepeatedUInt32), times, arena);
      case FieldDescriptor::CPPTYPE_UINT64:
        return from_whole(get(&Fields::GetUInt64, &Fields::GetRepeatedUInt64), times, arena);
      case FieldDescriptor::CPPTYPE_ENUM: {
        const int number = get(&Fields::GetEnumValue, &Fields::GetRepeatedEnumValue);
        const proto::EnumValueDescriptor* const known =
            field->enum_type()->FindValueByNumber(number);
        return known != nullptr && !one().is_whole() ? from_text(one(), known->name(), {}, arena)
                                                     : from_whole(number, times, arena);
      }
      case FieldDescriptor::CPPTYPE_STRING:
        return from_string(get(&Fields::GetString, &Fields::GetRepeatedString), times, arena);
      case FieldDescriptor::CPPTYPE_MESSAGE:
        break;
    }
    const Fields& fields = *message.GetReflection();
    return from_message(index < 0 ? fields.GetMessage(message, field)
                                  : fields.GetRepeatedMessage(message, field, index),
                        times, arena);
  }

  Value from_whole(const Decimal& number, const TimeReading& times, Arena& arena) const {
    const Value value = cast_value({Kind::numeric}, is_time() ? Type{Kind::bigint} : one(),
                                   kept(number, arena), {}, arena);
    if (!is_time()) return value;
    try {
      return whole_value(Scalar<Timestamp>::to(time_from<Timestamp>(value.whole, times.unit)));
    } catch (const WrongUnit& wrong) {
      throw Error(wrong.with_remedy(type.field));
    }
  }

  Value from_string(const std::string& text, const TimeReading& times, Arena& arena) const {
    if (one().kind == Kind::bytea) return kept(text, arena);
    require_utf8(text);
    // Protobuf gives the empty string for one that was not set.
    if (text.empty() && one().kind != Kind::text) return {};
    const auto time = is_time() ? time_in_text(one(), text, times) : std::nullopt;
    return time ? *time : from_text(one(), text, "UTC", arena);
  }

  Value from_message(const proto::Message& inner, const TimeReading& times, Arena& arena) const {
    if (parts.empty() && is_time()) {
      const proto::Descriptor& layout = *inner.GetDescriptor();
      const Decimal seconds = inner.GetReflection()->GetInt64(inner, layout.field(0));
      const Decimal micros =
          seconds * 1'000'000 + inner.GetReflection()->GetInt32(inner, layout.field(1)) / 1000;
      return cast_value({Kind::numeric}, {Kind::bigint}, kept(micros, arena), {}, arena);
    }
    std::vector<Value> values;
    for (const ProtoField& part : parts) values.push_back(part.read(inner, times, arena));
    return one().kind == Kind::record ? kept(values, arena) : values.front();
  }

  Type type;
  const FieldDescriptor* field = nullptr;
  std::vector<ProtoField> parts;
};

class ProtobufRows final : public Implementing<ProtobufRows, RowFormat> {
 public:
  ProtobufRows(const std::vector<Type>& columns, TimeReading times,
               const std::filesystem::path& folder, const std::string& path,
               const std::string& name)
      : files_(std::make_shared<ProtoFiles>(folder)), times_(std::move(times)) {
    const proto::Descriptor& message = files_->message(path, name);
    for (const Type& column : columns) fields_.emplace_back(message, column);
    message_.reset(files_->factory.GetPrototype(&message)->New());
    frame_.message_index.clear();
    for (const auto* type = &message; type != nullptr; type = type->containing_type())
      frame_.message_index.insert(frame_.message_index.begin(), type->index());
  }
  ProtobufRows(const ProtobufRows& other)
      : files_(other.files_),
        times_(other.times_),
        fields_(other.fields_),
        frame_(other.frame_),
        message_(other.message_->New()) {}

  void read(const RawRecord& record, Value* out, Arena& arena) override {
    // No message begins with a zero byte, and every frame does.
    const std::string_view bytes = record.value->starts_with('\0')
                                       ? strip_confluent_frame(*record.value, frame_)
                                       : *record.value;
    if (!message_->ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
        !message_->IsInitialized())
      refuse_protobuf(message_->GetTypeName(), bytes);
    for (const ProtoField& field : fields_) *out++ = field.read(*message_, times_, arena);
  }

 private:
  std::shared_ptr<ProtoFiles> files_;
  TimeReading times_;
  std::vector<ProtoField> fields_;
  Confluent frame_;
  std::unique_ptr<proto::Message> message_;
};

}  // namespace

Own<RowFormat> protobuf_format(const std::vector<Type>& columns, const TimeReading& times,
                               const std::filesystem::path& folder, const std::string& proto,
                               const std::string& message) {
  return new ProtobufRows(columns, times, folder, proto, message);
}

}  // namespace tine::sql
