#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tine/source.hpp"
#include "tine/txid.hpp"

namespace tine::detail {

struct PartitionProgress {
  std::string source;
  Partition partition;
  Position position;
  Time watermark = Time::min();
  /// It is gone, and an operator has accepted that.
  bool retired = false;

  bool operator==(const PartitionProgress&) const = default;
  BOOST_DESCRIBE_CLASS(PartitionProgress, (), (source, partition, position, watermark, retired), (),
                       ())
};

/// A row of a sink's committed output.
struct RowAddress {
  std::string sink;
  TxId txid = 0;
  std::int64_t row = 0;

  bool operator==(const RowAddress&) const = default;
  BOOST_DESCRIBE_CLASS(RowAddress, (), (sink, txid, row), (), ())
};

/// How far the latest upgrade has come.
struct CatalogMark {
  /// The Catalog::version that the stored state is in.
  std::uint32_t version = 0;
  /// This run has migrated every row for the next version.
  bool migrated = false;

  bool operator==(const CatalogMark&) const = default;
  BOOST_DESCRIBE_CLASS(CatalogMark, (), (version, migrated), (), ())
};

/// How far a job has come. The ledger holds it with each txid.
struct Progress {
  /// Only ever appended to, so an index is a partition's id for the life of the job.
  std::vector<PartitionProgress> partitions;
  /// Every source that has started, with its watermark.
  std::map<std::string, Time> watermarks;
  /// Totals for the life of the job: "records", "late", "rejected" and "tombstones".
  std::map<std::string, std::uint64_t> counters;
  /// Rows that an operator told the job never to deliver.
  std::vector<RowAddress> diverted_rows;
  /// Each skip, diversion and accepted loss that an operator ordered, in words.
  std::vector<std::string> interventions;
  CatalogMark catalog;

  bool operator==(const Progress&) const = default;
  BOOST_DESCRIBE_CLASS(Progress, (),
                       (partitions, watermarks, counters, diverted_rows, interventions, catalog),
                       (), ())
};

/// A record as people name it: SOURCE:PARTITION@OFFSET, or SOURCE/TOPIC:PARTITION@OFFSET where
/// the source has several topics.
struct RecordAddress {
  std::string source;
  /// Empty for the source's only topic.
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  /// Written as #CHECK after the offset, or 0. It is a hash of PartitionReader::place, since a
  /// source that names places, as of files, may number its uncommitted records differently next
  /// time.
  std::uint32_t check = 0;
};

RecordAddress parse_record_address(std::string_view text);

/// The address of a record in the partition with that id.
std::string record_address(const Progress& progress, std::size_t partition, std::int64_t offset);

/// The id of the partition that `address` names. Throws if it names none, or several.
std::size_t find_partition(const Progress& progress, const RecordAddress& address);

/// Reads SINK:TXID@ROW.
RowAddress parse_row_address(std::string_view text);

}  // namespace tine::detail
