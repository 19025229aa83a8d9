#include "unpacker.hpp"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "avro_container.hpp"
#include "tine/detail/out_of_memory.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

class Gunzip final : public Unpacker {
 public:
  Gunzip() {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOnly) != Z_OK) out_of_memory();
  }
  Gunzip(const Gunzip&) = delete;
  ~Gunzip() override { inflateEnd(&stream_); }

  std::size_t memory() const override { return std::size_t{44} << 10; }

 private:
  Step step(std::string_view packed, char* text, std::size_t room) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = static_cast<uInt>(packed.size());
    stream_.next_out = reinterpret_cast<Bytef*>(text);
    stream_.avail_out = static_cast<uInt>(room);
    const int code = inflate(&stream_, Z_NO_FLUSH);
    Step done{packed.size() - stream_.avail_in, room - stream_.avail_out, code == Z_STREAM_END};
    if (done.ends_stream) inflateReset(&stream_);  // Another may follow, as after `cat`.
    if (code < 0 && code != Z_BUF_ERROR) done.damage = stream_.msg ? stream_.msg : zError(code);
    return done;
  }

  z_stream stream_{};
};

class Unzstd final : public Unpacker {
 public:
  Unzstd() {
    if (!stream_) out_of_memory();
  }

  std::size_t memory() const override { return ZSTD_sizeof_DStream(stream_.get()); }

 private:
  Step step(std::string_view packed, char* text, std::size_t room) override {
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    ZSTD_outBuffer out{text, room, 0};
    const std::size_t code = ZSTD_decompressStream(stream_.get(), &out, &in);
    return {in.pos, out.pos, code == 0, ZSTD_isError(code) ? ZSTD_getErrorName(code) : nullptr};
  }

  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(),
                                                                     ZSTD_freeDStream};
};

}  // namespace

std::unique_ptr<Unpacker> Unpacker::of(const OpenFile& file) {
  const std::string magic = file.read(0, 4);
  if (magic.starts_with("\x1F\x8B")) return std::make_unique<Gunzip>();
  // The second is the frame that pzstd begins with.
  if (magic == "\x28\xB5\x2F\xFD" || magic == "\x50\x2A\x4D\x18") return std::make_unique<Unzstd>();
  return magic == kAvroMagic ? unpack_avro() : nullptr;
}

void Unpacker::read(const OpenFile& file, std::size_t count, std::string& text) {
  std::size_t size = text.size();
  text.resize(size + count);
  std::string chunk;
  for (std::string_view packed; size < text.size();) {
    if (packed.empty()) {
      file.read(taken_, std::clamp<std::size_t>(count / 4, 4096, std::size_t{256} << 10), chunk);
      packed = chunk;
    }
    const Step done = step(packed, &text[size], text.size() - size);
    if (done.damage != nullptr) {
      throw Error(fmt::format(
          "{} is damaged, and cannot be decompressed past byte {}: {}; restore it, or move it away",
          file.path().string(), taken_ + done.taken, done.damage));
    }
    if (done.taken == 0 && done.given == 0) break;
    packed.remove_prefix(done.taken);
    taken_ += done.taken;
    given_ += done.given;
    size += done.given;
    is_whole_ = done.ends_stream;
  }
  text.resize(size);
}

}  // namespace tine::detail
