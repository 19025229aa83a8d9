#include "frames.hpp"

#include <fmt/core.h>
#include <thrift/TApplicationException.h>
#include <thrift/protocol/TBinaryProtocol.h>

#include <cstring>
#include <utility>

#include "quiet.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

using apache::thrift::protocol::TBinaryProtocol;
using apache::thrift::protocol::TProtocolException;

/// Bounds what a list's stated length can allocate before its elements are read.
constexpr std::int32_t kMaxListLength = 100'000;
/// Of a request that is too large, just enough is read to answer it.
constexpr std::uint32_t kHeadBytes = 128;

class ThriftConversation final : public Conversation {
 public:
  ThriftConversation(std::unique_ptr<apache::thrift::TProcessor> processor, std::uint32_t limit)
      : processor_(std::move(processor)), limit_(limit) {}

  bool take(std::string& unread) override {
    FrameSize size = 0;
    if (unread.size() < sizeof size) return false;
    std::memcpy(&size, unread.data(), sizeof size);
    size = __builtin_bswap32(size);
    is_too_large_ = size > limit_;
    if (is_too_large_) size = kHeadBytes;
    // A message starts with a version, whose first bit is set.
    if (size == 0 ||
        (is_too_large_ && (unread.size() == sizeof size || unread[sizeof size] != '\x80')))
      throw Error("not a frame");
    if (unread.size() < sizeof size + size) return false;
    request_ = unread.substr(sizeof size, size);
    unread.erase(0, sizeof size + size);
    return true;
  }

  Reply answer() override {
    std::string request = std::exchange(request_, {});
    if (is_too_large_)
      return refusal(request, fmt::format("the request passes the limit of {} MiB", limit_ >> 20));
    try {
      const auto in = std::make_shared<TBinaryProtocol>(frame_over(request));
      in->setContainerSizeLimit(kMaxListLength);
      in->setStringSizeLimit(static_cast<std::int32_t>(request.size()));
      const auto reply = new_frame();
      if (!processor_->process(in, std::make_shared<TBinaryProtocol>(reply), nullptr))
        throw Error("not a call");
      return {std::string(sealed(*reply))};
    } catch (const TProtocolException& error) {
      if (error.getType() != TProtocolException::SIZE_LIMIT) throw;
      return refusal(request,
                     fmt::format("the request has a list of over {} elements, or a false size",
                                 kMaxListLength));
    }
  }

 private:
  static std::shared_ptr<Frame> frame_over(std::string& bytes) {
    return std::make_shared<Frame>(reinterpret_cast<std::uint8_t*>(bytes.data()),
                                   static_cast<std::uint32_t>(bytes.size()));
  }

  static Reply refusal(std::string& head, const std::string& why) {
    TBinaryProtocol in(frame_over(head), kHeadBytes, 0, true, true);
    std::string method;
    apache::thrift::protocol::TMessageType type{};
    std::int32_t sequence = 0;
    in.readMessageBegin(method, type, sequence);
    const auto reply = new_frame();
    TBinaryProtocol out(reply);
    out.writeMessageBegin(method, apache::thrift::protocol::T_EXCEPTION, sequence);
    apache::thrift::TApplicationException(why + "; send less at a time").write(&out);
    return {std::string(sealed(*reply)), true};
  }

  std::unique_ptr<apache::thrift::TProcessor> processor_;
  std::uint32_t limit_;
  std::string request_;
  bool is_too_large_ = false;
};

}  // namespace

std::shared_ptr<Frame> new_frame() {
  auto frame = std::make_shared<Frame>();
  frame->wroteBytes(sizeof(FrameSize));
  return frame;
}

std::string_view sealed(Frame& frame) {
  std::uint8_t* bytes = nullptr;
  FrameSize size = 0;
  frame.getBuffer(&bytes, &size);
  const FrameSize stated = __builtin_bswap32(size - FrameSize{sizeof size});
  std::memcpy(bytes, &stated, sizeof stated);
  return {reinterpret_cast<const char*>(bytes), size};
}

std::unique_ptr<Conversation> thrift_conversation(
    std::unique_ptr<apache::thrift::TProcessor> processor, std::uint32_t max_request_bytes) {
  quieten_thrift();
  return std::make_unique<ThriftConversation>(std::move(processor), max_request_bytes);
}

}  // namespace tine::detail
