#include "packed_producer.hpp"

#include <arpa/inet.h>
#include <lz4frame.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>
#include <chrono>
#include <system_error>

#include "bare_consumer.hpp"
#include "tine/detail/bytes.hpp"
#include "tine/detail/endpoint.hpp"

namespace tine::bench {
namespace {

using Crc32c = boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true>;

template <class... Numbers>
std::string big_endian(Numbers... numbers) {
  std::string out;
  (detail::put_raw(out, boost::endian::native_to_big(numbers)), ...);
  return out;
}

std::string with_size(const std::string& bytes) {
  return big_endian(static_cast<std::int32_t>(bytes.size())) + bytes;
}

void put_record(std::string& records, int number, std::string_view value) {
  std::string record(2, '\0');  // No attributes, and the batch's own timestamp.
  for (const std::int64_t field : {std::int64_t{number}, std::int64_t{-1}, std::ssize(value)}) {
    detail::put_varint(record, detail::zigzag(field));  // The offset, no key, the value's size.
  }
  (record += value) += '\0';
  detail::put_varint(records, detail::zigzag(std::ssize(record)));
  records += record;
}

std::string compressed(const std::string& bytes) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;
  std::string frame(LZ4F_compressFrameBound(bytes.size(), &preferences), '\0');
  frame.resize(
      LZ4F_compressFrame(frame.data(), frame.size(), bytes.data(), bytes.size(), &preferences));
  return frame;
}

/// Kafka's record batch of magic 2, from a producer with no id.
std::string record_batch(const std::string& records, std::int32_t count) {
  constexpr std::int16_t kLz4 = 3;
  const std::int64_t now =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  const std::string checked =
      big_endian(kLz4, count - 1, now, now, std::int64_t{-1}, std::int16_t{-1}, -1, count) +
      compressed(records);
  Crc32c crc;
  crc.process_bytes(checked.data(), checked.size());
  return big_endian(std::int64_t{0}) +
         with_size(big_endian(-1, std::int8_t{2}, std::uint32_t{crc.checksum()}) + checked);
}

std::string produce_request(const std::string& topic, const std::vector<std::string>& batches) {
  constexpr std::int16_t kProduce = 0;
  constexpr std::int16_t kVersion = 7;
  constexpr std::int16_t kNone = -1;
  constexpr std::int16_t kNoAcks = 0;
  constexpr std::int32_t kTimeoutMs = 60'000;
  // It has no correlation id, client id or transactional id, and one topic.
  std::string request = big_endian(kProduce, kVersion, 0, kNone, kNone, kNoAcks, kTimeoutMs, 1,
                                   static_cast<std::int16_t>(topic.size())) +
                        topic + big_endian(kPartitions);
  for (std::int32_t partition = 0; const std::string& batch : batches) {
    request += big_endian(partition++) + with_size(batch);
  }
  return with_size(request);
}

}  // namespace

PackedProducer::PackedProducer(const std::string& broker, const std::string& topic, int requests,
                               int records, const std::function<std::string_view()>& next_value)
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  for (; requests > 0; --requests) {
    std::vector<std::string> batches(kPartitions);
    for (int number = 0; number < records; ++number) {
      for (std::string& batch : batches) put_record(batch, number, next_value());
    }
    for (std::string& batch : batches) batch = record_batch(batch, records);
    requests_.push_back(produce_request(topic, batches));
  }

  const detail::Endpoint endpoint = detail::parse_endpoint(broker);
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
  const int on = 1;
  if (inet_pton(AF_INET, endpoint.host.c_str(), &address.sin_addr) != 1 ||
      setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    const int cause = errno;
    close(socket_);
    throw std::system_error(cause, std::generic_category(), "cannot connect to " + broker);
  }
}

PackedProducer::~PackedProducer() { close(socket_); }

void PackedProducer::send() {
  const std::string& request = requests_[sent_++ % requests_.size()];
  if (::send(socket_, request.data(), request.size(), MSG_NOSIGNAL) != std::ssize(request)) {
    throw std::system_error(errno, std::generic_category(), "the broker refused the load");
  }
}

}  // namespace tine::bench
