#pragma once

#include <thrift/transport/TSocket.h>

#include <memory>
#include <string>

#include "tine/detail/endpoint.hpp"

namespace tine::test {

using apache::thrift::transport::TSocket;

inline std::string big_endian(std::uint32_t number) {
  return {char(number >> 24), char(number >> 16), char(number >> 8), char(number)};
}

inline std::string framed(const std::string& bytes) {
  return big_endian(static_cast<std::uint32_t>(bytes.size())) + bytes;
}

/// The start of a call, up to its first field.
inline std::string call_of(const std::string& method) {
  return big_endian(0x80010001) + framed(method) + big_endian(0);
}

inline std::unique_ptr<TSocket> send_raw(const detail::Endpoint& server, const std::string& bytes) {
  auto socket = std::make_unique<TSocket>(server.host, server.port);
  socket->setRecvTimeout(60'000);
  socket->open();
  socket->write(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                static_cast<std::uint32_t>(bytes.size()));
  return socket;
}

inline std::string read_frame(TSocket& socket) {
  std::uint32_t size = 0;
  socket.readAll(reinterpret_cast<std::uint8_t*>(&size), sizeof size);
  std::string frame(__builtin_bswap32(size), '\0');
  socket.readAll(reinterpret_cast<std::uint8_t*>(frame.data()), __builtin_bswap32(size));
  return frame;
}

inline bool is_closed_by_peer(TSocket& socket) {
  std::uint8_t byte = 0;
  return socket.read(&byte, 1) == 0;
}

}  // namespace tine::test
