#pragma once

#include "record_reader.hpp"
#include "tine/sql/declarations.hpp"
#include "with_options.hpp"

namespace tine::sql {

/// What a CREATE SOURCE says. Its constructor throws Mistake.
struct SourceDefinition {
  SourceDefinition(Declarations& declared, const Node& statement,
                   const std::filesystem::path& folder);

  std::string name;
  Place place;
  /// As they are declared.
  std::vector<NamedColumn> columns;
  /// In the order of `layout`.
  std::vector<NamedColumn> row;
  RecordLayout layout;
  std::optional<EventTimeOptions> event_time;
  bool drops_late = false;
  std::optional<Duration> ttl;
  std::string address;
  UsedColumns used = std::make_shared<std::vector<bool>>();
  /// Empty for Debezium, which has `changes` in its place.
  std::optional<Own<RowFormat>> format;
  std::shared_ptr<const ChangeDecoder> changes;

 private:
  void read_columns(Declarations& declared, const Node& elements);
  void read_constraints(Declarations& declared, const Node& elements);
  void read_watermark(Declarations& declared, const Node& call);
  void read_options(const WithOptions& options, const std::filesystem::path& folder);
  std::size_t index_of(const std::string& column, const Node& at) const;
};

/// Throws Mistake if its name is among those before it.
NamedColumn declare_column(Declarations& declared, const Node& definition,
                           std::span<const NamedColumn> before);

}  // namespace tine::sql
