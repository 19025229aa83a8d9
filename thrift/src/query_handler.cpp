#include "query_handler.hpp"

#include "Query.h"
#include "tine/detail/query_server.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

std::uint32_t count_of(std::int32_t number) {
  if (number < 0) throw Error("a count or limit cannot be negative");
  return static_cast<std::uint32_t>(number);
}

ReadOptions from_wire(const wire::ReadOptions& options) {
  if (options.timeout_ms <= 0 || options.timeout_ms > kMaxQueryTimeout.count()) {
    throw Error("the timeout must be from 1 ms to an hour");
  }
  if (options.seen < 0) throw Error("a txid cannot be negative");
  return {static_cast<TxId>(options.seen), options.after, Duration(options.timeout_ms)};
}

template <class Ask>
void answer(wire::Reply& out, Ask ask) {
  try {
    QueryReply reply = ask();
    out.txid = static_cast<std::int64_t>(reply.txid);
    out.rows = std::move(reply.rows);
    out.next_page = std::move(reply.next_page);
  } catch (const std::exception& error) {
    wire::Refused refused;
    refused.message = error.what();
    throw wire::Refused(refused);
  }
}

class Handler final : public wire::QueryIf {
 public:
  explicit Handler(QueryService& service) : service_(service) {}

  void get(wire::Reply& reply, const std::string& state, const std::vector<std::string>& keys,
           const wire::ReadOptions& options) override {
    answer(reply, [&] { return service_.get(state, keys, from_wire(options)); });
  }

  void scan(wire::Reply& reply, const std::string& state, const wire::ScanRange& range,
            const wire::ReadOptions& options) override {
    answer(reply, [&] {
      return service_.scan(
          state, {range.prefix, range.from_key, range.to_key, range.page, count_of(range.limit)},
          from_wire(options));
    });
  }

  void top(wire::Reply& reply, const std::string& state, std::int32_t count,
           const std::string& field, const wire::ReadOptions& options) override {
    answer(reply, [&] { return service_.top(state, count_of(count), field, from_wire(options)); });
  }

  void call(wire::Reply& reply, const std::string& name, const std::string& arguments,
            std::int32_t row_limit, const wire::ReadOptions& options) override {
    answer(reply,
           [&] { return service_.call(name, arguments, count_of(row_limit), from_wire(options)); });
  }

  void describe(wire::Reply& reply, const wire::ReadOptions& options) override {
    answer(reply, [&] { return service_.describe(from_wire(options)); });
  }

  void rescale(wire::Reply& reply, std::int32_t workers,
               const wire::ReadOptions& options) override {
    answer(reply, [&] {
      if (workers < 1) throw Error("a cluster needs at least one worker");
      return service_.rescale(count_of(workers), from_wire(options));
    });
  }

 private:
  QueryService& service_;
};

}  // namespace

std::unique_ptr<apache::thrift::TProcessor> make_query_processor(QueryService& service) {
  return std::make_unique<wire::QueryProcessor>(std::make_shared<Handler>(service));
}

}  // namespace tine::detail
