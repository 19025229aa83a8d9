#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tine/sink.hpp"

namespace tine::test {

struct ListedRow {
  std::optional<std::string> value;
  std::optional<std::string> key;
};

/// Output for a sink under test.
class ListedBatch final : public OutputBatch {
 public:
  ListedBatch(TxId txid, std::vector<ListedRow> rows) : txid_(txid), rows_(std::move(rows)) {}

  TxId txid() const override { return txid_; }
  void for_each(const std::function<void(const RawRecord&)>& visit) const override {
    std::int64_t number = 0;
    for (const ListedRow& row : rows_) {
      visit({.key = row.key, .value = row.value, .offset = number++});
    }
  }

 private:
  TxId txid_;
  std::vector<ListedRow> rows_;
};

/// Calls `pause` before each row is visited, with the count of visits so far.
class PausingBatch final : public OutputBatch {
 public:
  PausingBatch(TxId txid, std::vector<ListedRow> rows, std::function<void(int)> pause)
      : batch_(txid, std::move(rows)), pause_(std::move(pause)) {}

  TxId txid() const override { return batch_.txid(); }
  void for_each(const std::function<void(const RawRecord&)>& visit) const override {
    batch_.for_each([&](const RawRecord& record) {
      pause_(visits_++);
      visit(record);
    });
  }
  void write_to(Sink& sink) const {
    const OutputBatch* const pointer = this;
    sink.write({&pointer, 1});
  }

 private:
  ListedBatch batch_;
  std::function<void(int)> pause_;
  mutable int visits_ = 0;
};

inline void write_rows(Sink& sink, TxId txid, std::vector<ListedRow> rows) {
  const ListedBatch batch(txid, std::move(rows));
  const OutputBatch* const pointer = &batch;
  sink.write({&pointer, 1});
}

}  // namespace tine::test
