#include "tine/detail/csv_rows.hpp"

#include <csv.h>

#include <vector>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// More than a header has room for. A field costs 16 bytes, however short it is.
constexpr std::size_t kMaxCsvFields = 300'000;

}  // namespace

struct CsvSplitter::Parser {
  explicit Parser(char separator) {
    csv_init(&state, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&state, static_cast<unsigned char>(separator));
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { csv_free(&state); }

  /// Gets ready for a row, whatever state the last one left.
  void reset() {
    csv_set_opts(&state, 0);
    csv_fini(&state, nullptr, nullptr, nullptr);
    csv_set_opts(&state, CSV_STRICT | CSV_STRICT_FINI);
  }

  /// False if a quoted field is malformed. libcsv's strict mode also stops at a quote inside an
  /// unquoted field, which its lax mode takes as text.
  bool feed(std::string_view bytes, void (*on_field)(void*, std::size_t, void*),
            void (*on_row)(int, void*), void* data) {
    while (true) {
      bytes.remove_prefix(csv_parse(&state, bytes.data(), bytes.size(), on_field, on_row, data));
      if (bytes.empty()) return true;
      if (state.quoted != 0 || csv_error(&state) != CSV_EPARSE) return false;
      csv_set_opts(&state, 0);
      bytes.remove_prefix(csv_parse(&state, bytes.data(), 1, on_field, on_row, data));
      csv_set_opts(&state, CSV_STRICT | CSV_STRICT_FINI);
    }
  }

  static void add_field(void* data, std::size_t size, void* self) {
    auto& parser = *static_cast<Parser*>(self);
    if (parser.fields.size() > kMaxCsvFields) return;
    const std::size_t start = parser.text.size();
    if (size > 0) parser.text.append(static_cast<const char*>(data), size);
    parser.fields.push_back(std::string_view(parser.text).substr(start));
  }

  csv_parser state{};
  std::string text;
  std::vector<std::string_view> fields;
};

CsvSplitter::CsvSplitter(char separator)
    : separator_(separator), parser_(std::make_unique<Parser>(separator)) {}

CsvSplitter::~CsvSplitter() = default;

std::optional<std::span<const std::string_view>> CsvSplitter::split(std::string_view row) {
  Parser& parser = *parser_;
  parser.reset();
  parser.fields.clear();
  parser.text.clear();
  // Unquoting only shortens, so the text never moves under the fields.
  parser.text.reserve(row.size());
  if (!parser.feed(row, Parser::add_field, nullptr, &parser) ||
      csv_fini(&parser.state, Parser::add_field, nullptr, &parser) != 0) {
    return std::nullopt;
  }
  if (parser.fields.size() > kMaxCsvFields) {
    throw Error("the CSV row has more than " + std::to_string(kMaxCsvFields) +
                " fields; check the file's line breaks");
  }
  return parser.fields;
}

std::size_t CsvSplitter::row_end(std::string_view text) {
  const std::size_t first_line_end = find_line_break(text);
  std::size_t end = first_line_end;
  if (text.substr(0, end).find('"') == std::string_view::npos) return end;
  parser_->reset();
  bool ended = false;
  const auto on_row = [](int /*terminator*/, void* flag) { *static_cast<bool*>(flag) = true; };
  for (std::size_t from = 0; end != std::string_view::npos; end = find_line_break(text, from)) {
    if (!parser_->feed(text.substr(from, end + 1 - from), nullptr, on_row, &ended)) {
      return first_line_end;
    }
    if (ended) break;
    from = end + 1;
  }
  return end;
}

}  // namespace tine::detail
