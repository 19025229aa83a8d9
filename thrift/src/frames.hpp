#pragma once

#include <thrift/TProcessor.h>
#include <thrift/transport/TBufferTransports.h>

#include <memory>
#include <string_view>

#include "tine/detail/stream_server.hpp"

// Thrift's framed transport: each message follows its size.
namespace tine::detail {

using Frame = apache::thrift::transport::TMemoryBuffer;
using FrameSize = std::uint32_t;

/// An empty frame to write a message into, with room for its size in front.
std::shared_ptr<Frame> new_frame();
/// Fills in the size of such a frame, and returns all its bytes.
std::string_view sealed(Frame& frame);

/// Answers calls. A request over the limit gets an exception, which ends its connection.
///
/// Thrift's own servers do not fit: the threaded ones stop accepting at their limit, however idle
/// their clients are, and drop a connection after 100 MiB; the non-blocking one has a fixed pool,
/// which waiting queries would fill.
std::unique_ptr<Conversation> thrift_conversation(
    std::unique_ptr<apache::thrift::TProcessor> processor, std::uint32_t max_request_bytes);

}  // namespace tine::detail
