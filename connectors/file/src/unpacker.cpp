#include "unpacker.hpp"

#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>

#include "avro_container.hpp"
#include "tine/detail/out_of_memory.hpp"
#include "tine/detail/zstd_frame.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

// For zlib, the window's bits also tell what is around a stream.
constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr int kBareWindow = -MAX_WBITS;

std::string damaged(const char* how) { return fmt::format("it is damaged ({})", how); }

class Inflate final : public Unpacker {
 public:
  explicit Inflate(int window) {
    if (inflateInit2(&stream_, window) != Z_OK) out_of_memory();
  }
  Inflate(const Inflate&) = delete;
  ~Inflate() override { inflateEnd(&stream_); }

  std::size_t memory() const override { return std::size_t{44} << 10; }

 private:
  Step step(std::string_view packed, char* text, std::size_t room) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = static_cast<uInt>(packed.size());
    stream_.next_out = reinterpret_cast<Bytef*>(text);
    stream_.avail_out = static_cast<uInt>(room);
    const int code = inflate(&stream_, Z_NO_FLUSH);
    if (code == Z_MEM_ERROR) out_of_memory();
    Step done{packed.size() - stream_.avail_in, room - stream_.avail_out, code == Z_STREAM_END};
    if (done.ends_stream) inflateReset(&stream_);  // Another may follow, as after `cat`.
    if (code < 0 && code != Z_BUF_ERROR)
      done.refusal = damaged(stream_.msg ? stream_.msg : zError(code));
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
    Step done{in.pos, out.pos, code == 0};
    if (ZSTD_getErrorCode(code) == ZSTD_error_frameParameter_windowTooLarge) {
      done.refusal = "its window is over the limit of 128 MiB, which is that of `zstd --long=27`";
    } else if (zstd_refuses(code)) {
      done.refusal = damaged(ZSTD_getErrorName(code));
    }
    return done;
  }

  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(),
                                                                     ZSTD_freeDStream};
};

}  // namespace

std::unique_ptr<Unpacker> unpack_deflate() { return std::make_unique<Inflate>(kBareWindow); }
std::unique_ptr<Unpacker> unpack_zstd() { return std::make_unique<Unzstd>(); }

std::unique_ptr<Unpacker> Unpacker::of(const OpenFile& file) {
  const std::string magic = file.read(0, 4);
  if (magic.starts_with("\x1F\x8B")) return std::make_unique<Inflate>(kGzipWindow);
  // The second is the frame that pzstd begins with.
  if (magic == "\x28\xB5\x2F\xFD" || magic == "\x50\x2A\x4D\x18") return unpack_zstd();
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
    if (!done.refusal.empty()) {
      throw Error(
          fmt::format("{} cannot be decompressed past byte {}: {}; write it anew, or move it away",
                      file.path().string(), taken_ + done.taken, done.refusal));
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
