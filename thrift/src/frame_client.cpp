#include "frame_client.hpp"

#include <fmt/core.h>
#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/transport/TVirtualTransport.h>

#include <algorithm>

#include "quiet.hpp"

namespace tine::detail {
namespace {

using apache::thrift::protocol::TBinaryProtocol;
using apache::thrift::transport::TVirtualTransport;

/// One request and its reply. Thrift's budget of 100 MiB is per transport, so it never runs out.
class Exchange final : public TVirtualTransport<Exchange> {
 public:
  Exchange(Channel& channel, FrameLimits limits) : channel_(channel), limits_(limits) {}

  void write(const std::uint8_t* bytes, std::uint32_t count) {
    if (std::uint64_t{frame_->available_read()} + count > limits_.request) {
      throw Error(fmt::format("the request passes the limit of {} MiB; send less at a time",
                              limits_.request >> 20));
    }
    frame_->write(bytes, count);
  }

  void flush() override { frame_ = channel_.exchange(*frame_, limits_.reply); }

  std::uint32_t read(std::uint8_t* bytes, std::uint32_t count) {
    return frame_->read(bytes, count);
  }
  const std::uint8_t* borrow(std::uint8_t* bytes, std::uint32_t* count) {
    return frame_->borrow(bytes, count);
  }
  void consume(std::uint32_t count) { frame_->consume(count); }

 private:
  Channel& channel_;
  FrameLimits limits_;
  std::shared_ptr<Frame> frame_ = new_frame();
};

}  // namespace

FrameClient::FrameClient(Endpoint address, Tls tls, FrameLimits limits)
    : address_(std::move(address)), tls_(std::move(tls)), limits_(limits) {
  quieten_thrift();
}

bool FrameClient::open(Deadline deadline) {
  if (channel_ && !channel_->abandoned()) {
    channel_->set_deadline(deadline);
    return false;
  }
  channel_.emplace(address_, tls_, deadline);
  return true;
}

std::shared_ptr<apache::thrift::protocol::TProtocol> FrameClient::call() {
  auto protocol = std::make_shared<TBinaryProtocol>(std::make_shared<Exchange>(*channel_, limits_));
  // A stated length is allocated before what follows it is read.
  const auto most = static_cast<std::int32_t>(limits_.reply);
  protocol->setStringSizeLimit(most);
  protocol->setContainerSizeLimit(most / std::int32_t{sizeof most});
  return protocol;
}

}  // namespace tine::detail
