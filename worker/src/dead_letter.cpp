#include "dead_letter.hpp"

#include "tine/detail/json_write.hpp"

namespace tine::detail {
namespace {

struct DeadLetter {
  std::optional<std::string_view> source;
  std::optional<std::string_view> topic;
  std::optional<std::int32_t> partition;
  std::optional<std::string_view> sink;
  std::optional<TxId> txid;
  std::int64_t offset = 0;
  std::optional<Time> timestamp;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  std::vector<std::pair<std::string_view, std::optional<std::string_view>>> headers;
  std::string_view cause;
};
BOOST_DESCRIBE_STRUCT(DeadLetter, (),
                      (source, topic, partition, sink, txid, offset, timestamp, key, value, headers,
                       cause))

}  // namespace

void add_dead_letter(OutboxWriter& outbox, const DeadLetterOrigin& origin, const RawRecord& record,
                     std::string_view cause) {
  DeadLetter letter{.offset = record.offset,
                    .timestamp = record.timestamp,
                    .key = record.key,
                    .value = record.value,
                    .cause = cause};
  if (!origin.source.empty()) {
    letter.source = origin.source;
    letter.topic = origin.topic;
    letter.partition = origin.partition;
  } else {
    if (!origin.sink.empty()) letter.sink = origin.sink;
    if (!record.topic.empty()) letter.topic = record.topic;
    letter.txid = origin.txid;
  }
  for (const RawHeader& header : record.headers)
    letter.headers.emplace_back(header.name, header.value);
  outbox.add({}, [&](std::string& out) {
    // Growing would hold a huge record three times over.
    constexpr std::size_t kUsualRest = 4096;
    out.reserve(out.size() + record.value.value_or("").size() + kUsualRest);
    dump_json(letter, out);
  });
}

}  // namespace tine::detail
