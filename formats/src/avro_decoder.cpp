#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "avro_reader.hpp"
#include "tine/detail/avro_codec.hpp"
#include "tine/detail/buffer.hpp"
#include "tine/detail/registration.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMostReaders = 1000;

std::optional<std::string_view> container_schema(const RawRecord& record) {
  // A header of that name on a Kafka record is its producer's own.
  const bool is_of_file = !record.timestamp && record.headers.size() == 1 &&
                          record.headers.front().name == kAvroSchemaHeader;
  return is_of_file ? record.headers.front().value : std::nullopt;
}

}  // namespace

struct AvroDecoder::Shared {
  std::shared_ptr<SchemaRegistry> current_registry() {
    const std::lock_guard lock(mutex);
    return registry;
  }

  std::shared_ptr<const Shape> shape;
  std::mutex mutex;
  std::shared_ptr<SchemaRegistry> registry;
};

AvroDecoder::AvroDecoder(std::shared_ptr<const Shape> shape) : shared_(std::make_shared<Shared>()) {
  shared_->shape = std::move(shape);
}

void AvroDecoder::configure(const SourceOptions& options) const {
  const std::lock_guard lock(shared_->mutex);
  shared_->registry = options.registry;
}

const AvroReader* AvroDecoder::reader_of(std::uint32_t id) {
  if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second.get();
  const auto registry = shared_->current_registry();
  if (!registry) {
    throw Misconfigured(fmt::format(
        "a record names schema {} of a registry, but the job has none; add --schema-registry URL",
        id));
  }
  const auto schema = registry->find(id);
  std::shared_ptr<const AvroReader> reader;
  if (schema->type == SchemaText::Type::avro) {
    reader = std::make_shared<AvroReader>(parse_avro_schema(*schema), *shared_->shape);
  }
  if (by_id_.size() == kMostReaders) by_id_.clear();
  return (by_id_[id] = reader).get();
}

const AvroReader& AvroDecoder::reader_of(std::string_view schema) {
  if (const auto found = by_schema_.find(schema); found != by_schema_.end()) return *found->second;
  auto reader = std::make_shared<AvroReader>(parse_avro_schema({.text = std::string(schema)}),
                                             *shared_->shape);
  if (by_schema_.size() == kMostReaders) by_schema_.clear();
  return *by_schema_.emplace(schema, std::move(reader)).first->second;
}

bool AvroDecoder::is_avro(std::string_view bytes, const RawRecord& record) {
  if (container_schema(record)) return true;
  const auto id = framed_id(bytes);
  if (!id) return false;
  // JSON needs no schema, so its frame needs no registry.
  const bool looks_like_json = bytes.substr(kFrameBytes).starts_with("{\"") && bytes.ends_with('}');
  return (!looks_like_json || shared_->current_registry()) && reader_of(*id) != nullptr;
}

std::string_view AvroDecoder::decode(std::string_view bytes, const RawRecord& record) {
  clear_scratch(value_);
  if (const auto schema = container_schema(record)) {
    reader_of(*schema).read(bytes, value_);
    return value_;
  }
  const auto id = framed_id(bytes);
  if (!id) {
    throw Error(fmt::format(
        "{} is not Avro in a registry's framing, which begins with a zero byte and a schema's id",
        excerpt(bytes)));
  }
  const AvroReader* const reader = reader_of(*id);
  if (reader == nullptr) throw Error(fmt::format("the record's schema, {}, is not Avro", *id));
  reader->read(bytes.substr(kFrameBytes), value_);
  return value_;
}

}  // namespace tine::detail
