// Avro's records and container files.
#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>
#include <fstream>

#include "connectors/file/src/avro_container.hpp"
#include "core/tests/support/scratch.hpp"
#include "samples.hpp"
#include "tine/detail/avro_schema.hpp"
#include "tine/formats/avro.hpp"

namespace tine::fuzz {

/// It has each kind of shape that Avro can write, and holds itself.
struct Cargo {
  std::uint32_t count = 0;
  std::optional<Decimal> cost;
  std::variant<std::int64_t, std::string, samples::Side, std::vector<float>> mark;
  std::map<std::int16_t, std::tuple<bool, Bytes, Duration>> slots;
  std::map<std::string, Date> days;
  std::optional<Timestamp> at;
  std::vector<Cargo> inner;
};
BOOST_DESCRIBE_STRUCT(Cargo, (), (count, cost, mark, slots, days, at, inner))

}  // namespace tine::fuzz

template <>
inline constexpr tine::Field tine::field<&tine::fuzz::Cargo::cost>{.scale = 2};

namespace tine::fuzz {
namespace {

using namespace detail;

/// A writer's schema, a line break, and a value.
void read_avro_record(std::string_view text) {
  auto format = avro<Parcel>();
  const RawHeader schema{kAvroSchemaHeader, text.substr(0, text.find('\n'))};
  text.remove_prefix(std::min(text.size(), schema.value->size() + 1));
  format.decode({.value = text, .headers = {&schema, 1}});
}

Inputs avro_seeds() {
  using namespace std::string_literals;
  return {R"({"type":"record","name":"a.P","fields":[{"name":"next","type":["null","P"]},)"
          R"({"name":"price","type":{"type":"fixed","name":"F","size":1,"logicalType":"decimal"}},)"
          R"({"name":"labels","type":{"type":"map","values":{"type":"array","items":"bytes"}}},)"
          R"({"name":"id","type":"long"}]})"
          "\n\0\x07\x02\x02k\x02\x02v\0\0\x02"s};
}

const Shape& cargo_shape() {
  static const auto kShape = shape_of<Cargo>();
  return *kShape;
}

const std::string& cargo_schema() {
  static const std::string kText = avro_schema_of(cargo_shape()).text;
  return kText;
}

std::string written_cargo(const Cargo& cargo) {
  const std::string value = encoded(cargo);
  ByteReader in(value);
  std::string written;
  write_avro(cargo_shape(), in, written);
  return written;
}

void rewrite_cargo(std::string_view bytes) {
  static auto format = avro<Cargo>();
  const RawHeader schema{kAvroSchemaHeader, cargo_schema()};
  insist_on_round_trip(bytes, [&](std::string_view given) {
    return written_cargo(format.decode({.value = given, .headers = {&schema, 1}}));
  });
}

Inputs cargo_seeds() {
  const Cargo plain{.cost = Decimal("-1.25"), .mark = "é", .at = Timestamp()};
  return {written_cargo(plain), written_cargo({.count = 7,
                                               .mark = std::vector{0.5F},
                                               .slots = {{-4, {true, {"\xff"}, Duration(7)}}},
                                               .days = {{"a", Date()}},
                                               .inner = {plain, {.mark = samples::Side::sell}}})};
}

void read_avro_file(std::string_view bytes) {
  // A few bytes may hold millions of records.
  constexpr std::size_t kMostText = std::size_t{16} << 10;
  static const test::Scratch kFolder;
  // Some file systems sync a file that is overwritten.
  std::filesystem::remove(kFolder / "file");
  std::ofstream(kFolder / "file", std::ios::binary) << bytes;
  const auto file = OpenFile::for_reading(kFolder / "file");
  if (!bytes.starts_with(kAvroMagic)) throw Error("it is not a container");
  const auto schema = avro_schema_in(*file);
  if (!schema) throw Error("its header is not whole");

  const auto unpacker = Unpacker::of(*file);
  std::string text;
  for (std::size_t wanted = 7; wanted < kMostText; wanted *= 3) unpacker->read(*file, wanted, text);
  insist(text.size() >= kAvroMarkerBytes, "a file that has a header gives its marker");
  auto format = avro<Cargo>();
  const RawHeader header{kAvroSchemaHeader, *schema};
  for (ByteReader in(std::string_view(text).substr(kAvroMarkerBytes)); !in.done();) {
    const std::string_view record = in.take(in.raw<AvroRecordSize>());
    format.decode({.value = record, .headers = {&header, 1}});
  }
  if (!unpacker->is_whole()) throw Error("it breaks off");
}

/// Each codec has a way to store bytes as they are.
Inputs avro_file_seeds() {
  using namespace std::string_literals;
  const auto sized = [](const std::string& bytes) { return encoded(std::ssize(bytes)) + bytes; };
  const std::string record = written_cargo({});
  const auto size = static_cast<char>(record.size());
  const std::string marker(kAvroMarkerBytes, 'm');
  const auto file = [&](const std::string& codec, const std::string& block) {
    return std::string(kAvroMagic) + "\4" + sized("avro.schema") + sized(cargo_schema()) +
           sized("avro.codec") + sized(codec) + '\0' + marker + "\2" + sized(block) + marker;
  };
  boost::crc_32_type checksum;
  checksum.process_bytes(record.data(), record.size());
  std::string snappy = std::string{size, static_cast<char>((size - 1) << 2)} + record;
  put_raw(snappy, boost::endian::native_to_big<std::uint32_t>(checksum.checksum()));
  return {file("null", cargo_seeds().back()),
          file("deflate", std::string{'\1', size, '\0', static_cast<char>(~size), '\xff'} + record),
          file("snappy", snappy),
          file("zstandard", "\x28\xB5\x2F\xFD\x20"s + size + static_cast<char>(size << 3 | 1) +
                                "\0\0"s + record)};
}

}  // namespace

std::vector<Target> avro_targets() {
  return {{"avro", read_avro_record, avro_seeds},
          {"avro-files", read_avro_file, avro_file_seeds},
          {"avro-written", rewrite_cargo, cargo_seeds}};
}

}  // namespace tine::fuzz
