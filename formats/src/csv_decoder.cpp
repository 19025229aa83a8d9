#include <fmt/format.h>

#include <algorithm>

#include "tine/detail/csv_rows.hpp"
#include "tine/formats/csv.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

std::string_view header_value(const RawRecord& record, std::string_view name) {
  const auto found = std::ranges::find(record.headers, name, &RawHeader::name);
  if (found == record.headers.end() || found->value.value_or("").empty()) {
    throw Error(
        "CSV needs a header row, which only a file has; bind this source to file:PATH, or read it "
        "in another format");
  }
  return *found->value;
}

std::span<const std::string_view> fields_of(CsvSplitter& splitter, std::string_view row) {
  if (const auto fields = splitter.split(row)) return *fields;
  throw Error(fmt::format(
      "a field that begins with a quote does not end with one in the CSV row {}; close the quote, "
      "and double any inside it",
      excerpt(row)));
}

/// How many fields there are, not counting empty ones at the end.
std::size_t filled_width(std::span<const std::string_view> fields) {
  std::size_t width = fields.size();
  while (width > 0 && fields[width - 1].empty()) --width;
  return width;
}

}  // namespace

struct CsvDecoder::Layout {
  Layout(char separator, std::string_view header_row, std::span<const CsvColumn> columns)
      : splitter(separator), header(header_row) {
    const auto names = fields_of(splitter, header);
    width = names.size();
    named = filled_width(names);
    for (const CsvColumn& column : columns) {
      const auto alike = [&](std::string_view name) { return same_name(name, column.name); };
      const auto found = std::ranges::find_if(names, alike);
      if (found != names.end()) {
        sources.emplace_back(&column, found - names.begin());
      } else if (column.required) {
        throw Error(fmt::format("the CSV header has no column {}", column.name));
      }
    }
  }

  CsvSplitter splitter;
  std::string header;
  std::size_t width = 0;
  std::size_t named = 0;
  /// The field that each column is read from.
  std::vector<std::pair<const CsvColumn*, std::size_t>> sources;
};

CsvDecoder::CsvDecoder(std::span<const CsvColumn> columns, const CsvOptions& options)
    : columns_(columns), options_(options) {
  if (const char mark = options.decimal_mark.value_or('.'); mark != '.' && mark != ',') {
    throw Error("a CSV decimal_mark is '.' or ','");
  }
}

CsvDecoder::CsvDecoder(const CsvDecoder& other)
    : columns_(other.columns_), options_(other.options_) {}

CsvDecoder::~CsvDecoder() = default;

void CsvDecoder::configure(SourceOptions& source) const {
  source.csv_columns.clear();
  for (const CsvColumn& column : columns_) {
    source.csv_columns.push_back({std::string(column.name), column.required});
  }
}

void CsvDecoder::decode(const RawRecord& record, void* target) {
  const char separator = header_value(record, kCsvSeparator).front();
  const std::string_view header = header_value(record, kCsvHeader);
  if (!layout_ || layout_->splitter.separator() != separator || layout_->header != header) {
    layout_ = std::make_unique<Layout>(separator, header, columns_);
  }
  const auto fields = fields_of(layout_->splitter, *record.value);
  if (fields.size() < layout_->named || fields.size() > layout_->width ||
      filled_width(fields) > layout_->named) {
    throw Error(fmt::format(
        "the CSV row {} has {} field{}, but its header names {}; give every row all its fields, "
        "and quote any that holds {:?}",
        excerpt(*record.value), fields.size(), fields.size() == 1 ? "" : "s", layout_->named,
        separator));
  }
  for (const auto& [column, index] : layout_->sources) {
    try {
      column->read({fields[index], separator, options_, *column}, target);
    } catch (const Error& error) {
      throw Error(fmt::format("CSV column \"{}\": {}", column->name, error.what()));
    }
  }
}

}  // namespace tine::detail
