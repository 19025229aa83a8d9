#include "avro_container.hpp"

#include <fmt/core.h>
#include <snappy.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>

#include "file_pass.hpp"
#include "tine/detail/avro_schema.hpp"
#include "tine/detail/buffer.hpp"
#include "tine/detail/bytes.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxBlockBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxHeaderBytes = 2 * kMaxAvroSchemaBytes;

/// Reads the start of a file or block, of which more may come. Past the end it gives zeros.
class GrowingInput {
 public:
  explicit GrowingInput(std::string_view bytes) : bytes_(bytes) {}

  bool has_ended() const { return at_ > bytes_.size(); }
  std::size_t position() const { return at_; }

  std::int64_t whole() {
    std::uint64_t folded = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::string_view next = take(1);
      if (next.empty()) return 0;
      folded |= std::uint64_t{next.front() & 0x7fU} << shift;
      if ((next.front() & 0x80) == 0)
        return static_cast<std::int64_t>((folded >> 1) ^ (0 - (folded & 1)));
    }
    throw Error("a number does not end");
  }

  std::size_t size(std::string_view of, std::size_t most) {
    const std::int64_t written = whole();
    if (static_cast<std::uint64_t>(written) <= most) return static_cast<std::size_t>(written);
    throw Error(fmt::format("{} is {}, where the limit is {}", of, written, most));
  }

  std::string_view take(std::size_t count) {
    at_ += count;
    return has_ended() ? "" : bytes_.substr(at_ - count, count);
  }

 private:
  std::string_view bytes_;
  std::size_t at_ = 0;
};

struct ContainerHeader {
  std::string schema;
  std::string codec = "null";
  std::string marker;
};

std::optional<ContainerHeader> read_header(GrowingInput& in) {
  ContainerHeader header;
  in.take(kAvroMagic.size());
  while (std::int64_t count = in.whole()) {
    if (count < 0) in.whole();
    for (; count != 0 && !in.has_ended(); count += count < 0 ? 1 : -1) {
      const std::string_view key =
          in.take(in.size("the size of a name in its header", kMaxHeaderBytes));
      const std::string_view value =
          in.take(in.size("the size of a value in its header", kMaxHeaderBytes));
      if (key == "avro.schema") header.schema = value;
      if (key == "avro.codec") header.codec = value;
      if (in.position() > kMaxHeaderBytes) throw Error("its header is over the limit of 8 MiB");
    }
  }
  header.marker = in.take(kAvroMarkerBytes);
  if (in.has_ended()) return std::nullopt;
  if (std::ranges::count(std::array{"null", "deflate", "snappy", "zstandard"}, header.codec) == 0) {
    throw Error(fmt::format("its codec is {}, not null, deflate, snappy or zstandard",
                            excerpt(header.codec)));
  }
  return header;
}

void unpack_block(bool is_deflate, std::string_view packed, std::string& block) {
  const std::unique_ptr<Unpacker> codec = is_deflate ? unpack_deflate() : unpack_zstd();
  std::size_t size = 0;
  for (bool is_in_stream = false; is_in_stream || !packed.empty();) {
    if (size == block.size())
      block.resize(std::clamp(2 * size, std::size_t{64} << 10, kMaxBlockBytes + 1));
    const Unpacker::Step done = codec->step(packed, &block[size], block.size() - size);
    if (!done.refusal.empty()) throw Error(done.refusal);
    packed.remove_prefix(done.taken);
    size += done.given;
    if (size > kMaxBlockBytes) throw Error("a block is over the limit of 64 MiB");
    // Python's writers leave a part of zlib's checksum after the stream.
    if (done.ends_stream && is_deflate) break;
    is_in_stream = !done.ends_stream;
    if (is_in_stream && done.taken == 0 && done.given == 0) throw Error("a block breaks off");
  }
  block.resize(size);
}

void unsnap_block(std::string_view packed, std::string& block) {
  const std::size_t size = packed.size() - std::min(packed.size(), sizeof(std::uint32_t));
  std::size_t unpacked = 0;
  if (!snappy::IsValidCompressedBuffer(packed.data(), size) ||
      !snappy::GetUncompressedLength(packed.data(), size, &unpacked)) {
    throw Error("a block is not snappy's");
  }
  if (unpacked > kMaxBlockBytes) throw Error("a block is over the limit of 64 MiB");
  snappy::Uncompress(packed.data(), size, &block);
  if (crc32_z(0, reinterpret_cast<const Bytef*>(block.data()), block.size()) !=
      boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&packed[size]))) {
    throw Error("a block fails its checksum");
  }
}

class AvroUnpacker final : public Unpacker {
 public:
  std::size_t memory() const override {
    return packed_.capacity() + block_.capacity() + text_.capacity() + header_.schema.size();
  }

 private:
  Step step(std::string_view packed, char* text, std::size_t room) override try {
    Step done{};
    if (!has_text()) {
      packed_.erase(0, std::exchange(used_, 0));
      packed_ += packed;
      done.taken = packed.size();
    }
    while (done.given < room && has_text()) {
      const std::size_t count = text_.copy(text + done.given, room - done.given, handed_);
      handed_ += count;
      done.given += count;
    }
    done.ends_stream =
        type_ && handed_ == text_.size() && records_left_ == 0 && used_ == packed_.size();
    return done;
  } catch (const Error& error) {
    return {.refusal = error.what()};
  }

  /// Makes more if it can.
  bool has_text() {
    if (handed_ < text_.size()) return true;
    clear_scratch(text_);
    handed_ = 0;
    if (!type_) return open_file();
    while (records_left_ == 0) {
      if (!open_block()) return false;
    }
    constexpr std::size_t kTextAtOnce = std::size_t{32} << 10;
    for (; records_left_ > 0 && text_.size() < kTextAtOnce; --records_left_) {
      const std::size_t size = avro_value_size(*type_, rest_);
      if (size > kMaxLineBytes) throw Error("a record is over the limit of 16 MiB");
      put_raw(text_, static_cast<AvroRecordSize>(size));
      text_ += rest_.substr(0, size);
      rest_.remove_prefix(size);
    }
    if (records_left_ == 0) check_block_is_used();
    return true;
  }

  void check_block_is_used() const {
    if (!rest_.empty()) throw Error("a block has more bytes than its records");
  }

  bool open_file() {
    GrowingInput in(packed_);
    const auto header = read_header(in);
    if (!header) return false;
    header_ = *header;
    type_ = parse_avro_schema({.text = header_.schema});
    used_ = in.position();
    text_ = header_.marker;
    return true;
  }

  bool open_block() {
    GrowingInput in(std::string_view(packed_).substr(used_));
    const std::size_t count = in.size("the count of a block's records", kMaxBlockBytes);
    const std::string_view packed = in.take(in.size("the size of a block", kMaxBlockBytes));
    const std::string_view marker = in.take(kAvroMarkerBytes);
    if (in.has_ended()) return false;
    if (marker != header_.marker) throw Error("a block does not end in the file's sync marker");
    clear_scratch(block_);
    if (header_.codec == "null") {
      block_ = packed;
    } else if (header_.codec == "snappy") {
      unsnap_block(packed, block_);
    } else {
      unpack_block(header_.codec == "deflate", packed, block_);
    }
    used_ += in.position();
    rest_ = block_;
    records_left_ = count;
    if (count == 0) check_block_is_used();
    return true;
  }

  /// What it has taken of the file, and how much of that is done with.
  std::string packed_;
  std::size_t used_ = 0;
  ContainerHeader header_;
  std::shared_ptr<const AvroType> type_;
  std::string block_;
  std::string_view rest_;
  std::size_t records_left_ = 0;
  std::string text_;
  std::size_t handed_ = 0;
};

}  // namespace

std::unique_ptr<Unpacker> unpack_avro() { return std::make_unique<AvroUnpacker>(); }

std::optional<std::string> avro_schema_in(const OpenFile& file) try {
  for (std::size_t count = 4096;; count *= 4) {
    const std::string start = file.read(0, count);
    GrowingInput in(start);
    if (const auto header = read_header(in)) return header->schema;
    if (start.size() < count) return std::nullopt;
  }
} catch (const Error& error) {
  throw Error(fmt::format("cannot read {}: {}; write it anew, or move it away",
                          file.path().string(), error.what()));
}

}  // namespace tine::detail
