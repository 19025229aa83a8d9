#pragma once

#include <atomic>

#include "tine/detail/cluster_record.hpp"
#include "tine/detail/kept_views.hpp"

namespace tine::detail {

/// Connections on which queries read from workers. Safe on any thread.
class ReadLinks {
 public:
  ReadLinks(Network& network, KeptViews& own, Catalog given)
      : catalog(std::move(given)), network_(network), own_(own) {}

  /// Throws Retry if the worker is away or has no such view.
  ViewReply read(const std::string& address, const ViewRead& request);

  const Catalog catalog;

 private:
  Network& network_;
  KeptViews& own_;
  std::mutex mutex_;
  /// The least recently used first.
  std::vector<std::pair<std::string, std::unique_ptr<Peer>>> idle_;
};

/// The whole job at one txid, read from the workers that own the shards. A read throws Retry if one
/// is away or has let go of that txid.
class ClusterView final : public View {
 public:
  ClusterView(std::shared_ptr<ReadLinks> links, const ClusterRecord& record)
      : links_(std::move(links)),
        txid_(record.entry.txid),
        layout_(record.layout.number),
        seats_(record.seats) {}
  /// For one query, whose reads fail once `cancelled` is set.
  ClusterView(const ClusterView& shared, const std::atomic<bool>& cancelled)
      : links_(shared.links_),
        txid_(shared.txid_),
        layout_(shared.layout_),
        seats_(shared.seats_),
        cancelled_(&cancelled) {}
  ~ClusterView() override;

  /// Has every worker keep this txid while this object lives, for at most `lease`.
  void hold(Duration lease);
  std::uint32_t workers() const { return static_cast<std::uint32_t>(seats_.size()); }
  /// After `hold`: the slot's Outputs::undelivered, encoded.
  std::string undelivered(WorkerId slot) const;
  /// Why a read threw Retry, if one did. User code in a DRPC function may have hidden it.
  const std::string& trouble() const { return trouble_; }

  TxId txid() const override { return txid_; }
  const Catalog& catalog() const override { return links_->catalog; }
  void get(StateId state, std::span<const KeyRef> keys,
           const std::function<void(std::size_t, const StoredRow&)>& found) const override;
  std::unique_ptr<RowCursor> scan(StateId state, Shard shard, std::string_view from,
                                  std::string_view to) const override;
  DuePlace due_keys(StateId state, Shard shard, const DuePlace& from, std::size_t most,
                    std::vector<std::string>& keys) const override;
  bool is_empty(StateId /*state*/) const override { return false; }

 private:
  class Cursor;

  WorkerId owner(Shard shard) const;
  ViewReply read(WorkerId slot, ViewRead& request) const;

  std::shared_ptr<ReadLinks> links_;
  TxId txid_;
  std::uint32_t layout_;
  std::vector<Seat> seats_;
  const std::atomic<bool>* cancelled_ = nullptr;
  mutable std::string trouble_;
  std::uint64_t holder_ = 0;
  /// The slots below this hold the view.
  WorkerId held_ = 0;
};

}  // namespace tine::detail
