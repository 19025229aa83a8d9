#pragma once

#include <librdkafka/rdkafka.h>

#include <array>
#include <memory>
#include <span>
#include <string_view>

// Owners of librdkafka's objects. All must be destroyed before the client that they came from.
namespace tine::detail::kafka {

template <auto destroy>
struct Destroy {
  template <class T>
  void operator()(T* object) const {
    destroy(object);
  }
};

template <class T, auto destroy>
using Owner = std::unique_ptr<T, Destroy<destroy>>;

using AdminOptions = Owner<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy>;
using Config = Owner<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Event = Owner<rd_kafka_event_t, rd_kafka_event_destroy>;
using Failure = Owner<rd_kafka_error_t, rd_kafka_error_destroy>;
using Message = Owner<rd_kafka_message_t, rd_kafka_message_destroy>;
using Metadata = Owner<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;
using PartitionList = Owner<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Queue = Owner<rd_kafka_queue_t, rd_kafka_queue_destroy>;

using ErrorCode = rd_kafka_resp_err_t;
using ErrorText = std::array<char, 512>;

/// About what librdkafka allocates for each message, besides its key and value.
inline constexpr std::size_t kMessageOverhead = 320;

template <class T>
std::span<T> elements(T* first, int count) {
  return {first, static_cast<std::size_t>(count)};
}

/// Calls `visit(name, value, size)`. `headers` may be null.
template <class Visit>
void for_each_header(const rd_kafka_headers_t* headers, Visit visit) {
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  for (std::size_t index = 0;
       headers != nullptr && rd_kafka_header_get_all(headers, index, &name, &value, &size) == 0;
       ++index) {
    visit(std::string_view(name), value, size);
  }
}

}  // namespace tine::detail::kafka
