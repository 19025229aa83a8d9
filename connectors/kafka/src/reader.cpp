#include "reader.hpp"

#include <fmt/core.h>

#include <utility>

#include "loss.hpp"

namespace tine::detail::kafka {

Reader::Reader(Prefetcher& prefetcher, Feed feed, std::int64_t end, bool with_headers)
    : prefetcher_(prefetcher),
      member_(prefetcher.join(std::move(feed))),
      end_(end),
      with_headers_(with_headers) {
  member_.high_watermark = end;
}

Reader::~Reader() { prefetcher_.leave(member_); }

std::span<const RawRecord> Reader::read(std::size_t limit) {
  messages_.clear();
  prefetcher_.read(member_, limit, messages_);

  records_.resize(messages_.size());
  for (std::size_t i = 0; i < messages_.size(); ++i) {
    const auto& message = *messages_[i];
    const auto timestamp = rd_kafka_message_timestamp(&message, nullptr);
    auto& record = records_[i];
    record.key = bytes_at(message.key, message.key_len);
    record.value = bytes_at(message.payload, message.len);
    record.timestamp = timestamp == -1 ? std::nullopt : std::optional(Time(Duration(timestamp)));
    record.offset = message.offset;
  }
  if (with_headers_) attach_headers();
  if (prefetcher_.crowded()) copy_out();
  return records_;
}

void Reader::attach_headers() {
  headers_.clear();
  std::vector<std::size_t> ends;
  ends.reserve(messages_.size());
  for (const auto& message : messages_) {
    rd_kafka_headers_t* headers = nullptr;
    const auto code = rd_kafka_message_headers(message.get(), &headers);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__NOENT) {
      throw Error(fmt::format("{} has unreadable headers at offset {}: {}",
                              name_of(member_.feed.partition()), message->offset,
                              rd_kafka_err2str(code)));
    }
    const std::size_t count = headers == nullptr ? 0 : rd_kafka_header_cnt(headers);
    for (std::size_t i = 0; i < count; ++i) {
      const char* name = nullptr;
      const void* value = nullptr;
      std::size_t size = 0;
      rd_kafka_header_get_all(headers, i, &name, &value, &size);
      headers_.push_back({name, bytes_at(value, size)});
    }
    ends.push_back(headers_.size());
  }
  for (std::size_t i = 0, begin = 0; i < records_.size(); begin = ends[i++]) {
    records_[i].headers = std::span(headers_).subspan(begin, ends[i] - begin);
  }
}

/// One message keeps its whole fetch in memory, and this reader may not be called again soon.
void Reader::copy_out() {
  const auto for_each_view = [this](auto visit) {
    for (auto& record : records_) {
      if (record.key) visit(*record.key);
      if (record.value) visit(*record.value);
    }
    for (auto& header : headers_) {
      visit(header.name);
      if (header.value) visit(*header.value);
    }
  };
  std::size_t size = 0;
  for_each_view([&](std::string_view view) { size += view.size(); });
  std::string(size, '\0').swap(copies_);
  char* next = copies_.data();
  for_each_view([&](std::string_view& view) {
    view = {next, view.copy(next, view.size())};
    next += view.size();
  });
  messages_.clear();
}

Position Reader::position() { return {member_.feed.offset(), to_token(member_.feed.identity())}; }

std::int64_t Reader::lag() { return prefetcher_.lag(member_); }

bool Reader::caught_up() {
  caught_up_ = caught_up_ || (member_.feed.verified() && member_.feed.offset() >= end_);
  return caught_up_;
}

}  // namespace tine::detail::kafka
