// What users, their producers and their child processes write.
#include "connectors/file/src/csv_header.hpp"
#include "connectors/kafka/src/address.hpp"
#include "connectors/postgres/src/address.hpp"
#include "connectors/zookeeper/src/target.hpp"
#include "console/src/http.hpp"
#include "samples.hpp"
#include "storm/src/message_buffer.hpp"
#include "storm/src/multilang.hpp"
#include "tine/detail/csv_rows.hpp"
#include "tine/detail/endpoint.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/formats/csv.hpp"
#include "tine/formats/debezium.hpp"
#include "tine/formats/json.hpp"
#include "tine/formats/protobuf.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;

void read_json_record(std::string_view text) {
  static auto format = json<Everything>();
  const auto rewritten = [](std::string_view given) {
    std::string again;
    format.encode(format.decode({.value = given}), again);
    return again;
  };
  const std::string canonical = rewritten(text);
  insist([&] { return rewritten(canonical) == canonical; }, "a source reads what a sink wrote");
}

Inputs json_seeds() {
  std::string text;
  write_json(Everything{.order = {"é\n", 3, samples::Side::sell, Time(Duration(9)), "note"},
                        .notes = {"a", std::nullopt},
                        .nested = {{"b", {{-4, {"\xff"}}}}},
                        .by_side = {{samples::Side::buy, true}},
                        .parts = {0.125, 255, Duration(7)}},
             text);
  std::string dated = text;
  dated.replace(text.find(":9,"), 2, R"(:"2024-01-31T13:00:00.5+01:00")");
  return {text, dated};
}

struct Trade {
  std::string name;
  std::int32_t lots = 0;
  std::optional<double> price;
  std::optional<Time> at;
  std::optional<bool> open;
  std::optional<samples::Side> side;
};
BOOST_DESCRIBE_STRUCT(Trade, (), (name, lots, price, at, open, side))

void read_csv_file(std::string_view text) {
  auto format = csv<Trade>();
  SourceOptions options;
  format.configure(options);
  const auto header = find_csv_header(text, false, options.csv_columns, "file");
  if (!header) throw Error("it is blank");
  const RawHeader headers[] = {{kCsvSeparator, std::string_view(&header->separator, 1)},
                               {kCsvHeader, header->row}};
  CsvSplitter splitter(header->separator);
  text.remove_prefix(header->offset + header->row.size());
  while (!text.empty()) {
    const std::string_view row = text.substr(0, splitter.row_end(text));
    text.remove_prefix(std::min(text.size(), row.size() + 1));
    if (!row.empty()) format.decode({.value = row, .headers = headers});
  }
}

Inputs csv_seeds() {
  return {"name,lots,price,at,open,side\n\"a \"\"b\"\"\r\nc\",3,0.5,2024-01-31T12:00:00Z,yes,buy\n",
          "\xEF\xBB\xBFTrades\r\nName;Lots;Price;At\r\né;\u22121 000;1.234,5;20240131T120000+0100"};
}

const Confluent kNestedMessage{7, {1, 200}};

Inputs confluent_seeds() {
  std::string framed;
  write_confluent_frame(kNestedMessage, framed);
  return {framed + "message"};
}

/// Any of the texts that flags take. None is connected to or looked up.
void read_address(std::string_view text) {
  const std::array accepted{
      accepts([&] { kafka::parse_address(text); }),
      accepts([&] { parse_postgres_address(text); }),
      accepts([&] { zookeeper::read_target(text, {}); }),
      accepts([&] { is_loopback(parse_endpoint(text)); }),
      accepts([&] { is_wildcard(parse_host_and_optional_port(text)); }),
      accepts([&] { parse_record_address(text); }),
      accepts([&] { parse_row_address(text); }),
      accepts([&] { parse_bytes(text); }),
      accepts([&] { duration_text(parse_duration(text, Duration(0))); }),
      accepts([&] { parse_time(text, {.utc_offset = std::chrono::minutes(60)}); })};
  if (std::ranges::count(accepted, true) == 0) throw Error("no flag takes it");
}

Inputs address_seeds() {
  return {"kafka://a.invalid:9092,[::1]:9093/bids,asks",
          "kafka://a.invalid:9092/^bids-.*",
          "postgresql://ann@a.invalid:5432/db?table=s.t%41&mode=upsert&sslmode=require",
          "zk://a.invalid:2181,b.invalid:2181/tine/job",
          to_string(Endpoint{"::1", 7000}),
          record_address(sample_entry(1).progress, 0, 41) + "#7",
          "1.5GiB",
          duration_text(Duration(250)),
          "2024-01-31 12:00:00,25 UTC"};
}

/// What a child prints, in pieces of the size that the first byte gives.
void read_multilang(std::string_view bytes) {
  ByteReader in(bytes);
  const std::size_t piece = in.byte() + 1U;
  storm::MessageBuffer buffer;
  while (!in.done()) {
    buffer.append(in.take(std::min(piece, in.rest().size())));
    while (const auto text = buffer.next()) {
      const storm::Value message = storm::Value::parse(*text);
      insist([&] { return storm::Value::parse(message.json()) == message; },
             "a message reads back the same");
      const storm::Command command(message);
      if (command.name() != "emit") continue;
      command.values();
      command.to();
    }
  }
}

Inputs multilang_seeds() {
  const storm::Value emit = storm::Value::Map{{"command", "emit"},
                                              {"stream", "words"},
                                              {"task", 3},
                                              {"tuple", storm::Values{"é", -1, 2.0, nullptr}}};
  return {"\7" + emit.json() + "\nend\n\n{\"command\":\"sync\"}\r\nend\r\n"};
}

void read_http(std::string_view bytes) {
  bool handled = false;
  const auto conversation = http_conversation([&](const HttpRequest& request) {
    handled = true;
    if (request.method != "POST") throw HttpError(405, request.path);
    return HttpReply{request.body};
  });
  std::string unread(bytes);
  for (bool ended = false; !ended && conversation->take(unread);) {
    const Conversation::Reply reply = conversation->answer();
    touch(reply.bytes);
    ended = reply.is_last;
  }
  if (!handled) throw Error("it is not a request");
}

Inputs http_seeds() {
  return {
      "GET /api/jobs/%61?key=a+b&key=%C3%A9 HTTP/1.1\r\nHost: localhost\r\nRange: bytes=0-\r\n"
      "Authorization: Bearer %41\r\n\r\n",
      "POST /f HTTP/1.1\r\nContent-Length: 2\r\n\r\nab",
      "POST /f HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"};
}

void read_change_event(std::string_view text) {
  static auto format = debezium(&Parcel::id);
  for (const ChangeEvent& event : format.decoder.decode({.value = text})) {
    if (event.has_row())
      insist([&] { return encoded(decoded<Parcel>(event.row)) == event.row; },
             "a row is well formed");
  }
}

Inputs change_seeds() {
  return {
      R"({"op":"u","before":{"id":2},"source":{"ts_ms":1,"lsn":2},"after":{"id":1,"price":1.50,)"
      R"("at":"2024-01-31T12:00:00Z","labels":{"k":["AA=="]}}})",
      R"({"schema":{"fields":[{"field":"after","fields":[{"field":"price","type":"bytes",)"
      R"("parameters":{"scale":"2"}}]}]},"payload":{"op":"c","source":{"ts_ms":1},)"
      R"("after":{"id":1,"price":"BOI="}}})"};
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"json", read_json_record, json_seeds},
          {"csv", read_csv_file, csv_seeds},
          {"debezium", read_change_event, change_seeds},
          {"confluent",
           [](std::string_view bytes) { touch(strip_confluent_frame(bytes, kNestedMessage)); },
           confluent_seeds},
          {"addresses", read_address, address_seeds},
          {"multilang", read_multilang, multilang_seeds},
          {"http", read_http, http_seeds}};
}

}  // namespace tine::fuzz
