#include "tine/formats/protobuf.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "tine/detail/bytes.hpp"
#include "tine/detail/wording.hpp"
#include "tine/formats/text.hpp"

// A frame is a zero byte, a big-endian schema id, and the message's index as a count and that many
// numbers, all zigzag varints. A count of zero stands for the index {0}.
namespace tine::detail {
namespace {

constexpr std::int32_t kMaxNesting = 100;

[[noreturn]] void damaged_index() {
  throw Error("the message index in Confluent's framing is damaged; is the record Avro or JSON?");
}

std::int32_t take_index(std::string_view& bytes) {
  std::uint32_t zigzag = 0;
  for (unsigned shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    zigzag |= (byte & 0x7FU) << shift;
    if (byte >= 0x80) continue;
    if (zigzag % 2 != 0) break;
    return static_cast<std::int32_t>(zigzag / 2);
  }
  damaged_index();
}

void put_index(std::size_t index, std::string& out) { put_varint(out, 2 * index); }

}  // namespace

std::string_view strip_confluent_frame(std::string_view framed, const Confluent& expected) {
  if (framed.size() == kFrameBytes || !framed_id(framed)) {
    throw Error(
        "the record lacks Confluent's framing; for plain messages, call tine::protobuf with no "
        "argument");
  }
  const std::uint32_t id = *framed_id(framed);
  if (id != expected.schema_id.value_or(id)) {
    throw Error(fmt::format("the record has schema id {}, not {}", id, *expected.schema_id));
  }
  framed.remove_prefix(kFrameBytes);
  const std::int32_t count = take_index(framed);
  if (count > kMaxNesting) damaged_index();
  boost::container::small_vector<std::int32_t, 4> index(std::max(count, 1), 0);
  std::generate_n(index.begin(), count, [&] { return take_index(framed); });
  if (!std::ranges::equal(index, expected.message_index)) {
    throw Error(fmt::format(
        "the record holds message {{{}}} of its schema, not {{{}}}; if that is the job's type, set "
        "{} to it",
        fmt::join(index, ", "), fmt::join(expected.message_index, ", "),
        worded("tine::Confluent::message_index", "the option message")));
  }
  return framed;
}

void write_confluent_frame(const Confluent& frame, std::string& out) {
  if (!frame.schema_id) throw Error("a sink needs tine::Confluent::schema_id to frame messages");
  put_frame(*frame.schema_id, out);
  write_message_index(frame.message_index, out);
}

void write_message_index(const std::vector<std::int32_t>& index, std::string& out) {
  if (index.size() == 1 && index[0] == 0) return put_index(0, out);
  put_index(index.size(), out);
  for (const std::int32_t place : index) put_index(place, out);
}

void refuse_protobuf(std::string_view type, std::string_view bytes) {
  throw Error(fmt::format("{} is not a Protobuf {}{}", excerpt(bytes), type,
                          bytes.starts_with('\0')
                              ? "; it looks framed, so pass tine::Confluent{} to tine::protobuf"
                              : ""));
}

}  // namespace tine::detail
