#include "standby.hpp"

#include <fmt/core.h>

#include <deque>

#include "slot_copy.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto kFollowInterval = 500ms;
constexpr auto kPauseAfterTrouble = 5s;

}  // namespace

class Standby::Copies {
 public:
  Copies(Standby& owner, Cancelled cancelled) : owner_(owner), cancelled_(std::move(cancelled)) {}

  /// Returns whether a takeover could use each of them.
  bool catch_up(const ClusterRecord& record) {
    // A build's catalog is stored before its first epoch.
    if (epoch_ != record.entry.epoch) {
      Catalog stored = owner_.membership_.stored_catalog();
      if (encoded(stored) != encoded(catalog_)) copies_.clear();
      catalog_ = std::move(stored);
      epoch_ = record.entry.epoch;
    }
    if (const std::uint32_t before = std::exchange(layout_, record.layout.number);
        before != 0 && before != layout_) {
      copies_.clear();
      discard_copies(owner_.node_);
      empty_trash(owner_.node_);
    }
    if (copies_.empty()) begin(record.layout);
    bool is_fit = true;
    for (SlotCopy& copy : copies_) is_fit &= copy.catch_up(record, catalog_);
    return is_fit;
  }

 private:
  void begin(const Layout& layout) {
    Node& node = owner_.node_;
    SlotCopy::Setting setting{.node = node,
                              .membership = owner_.membership_,
                              .memory = node.options.memory / 8,
                              .cancelled = cancelled_,
                              .on_damage = owner_.on_damage_};
    if (owner_.next_slot_) {
      copies_.emplace_back(setting, *owner_.next_slot_, SlotCopy::Place::next);
      return;
    }
    setting.memory /= layout.workers();
    const std::optional<WorkerDisk> held = node.directory.held();
    for (WorkerId slot = 0; slot < layout.workers(); ++slot) {
      const bool had_it = held && held->placement == layout.placement(slot);
      copies_.emplace_back(setting, slot, had_it ? SlotCopy::Place::own : SlotCopy::Place::standby);
    }
  }

  Standby& owner_;
  const Cancelled cancelled_;
  std::optional<Epoch> epoch_;
  Catalog catalog_;
  std::uint32_t layout_ = 0;
  std::deque<SlotCopy> copies_;
};

Standby::Standby(Node& node, Membership& membership, ClusterRecord record, OnDamage on_damage,
                 std::optional<WorkerId> next_slot)
    : node_(node),
      membership_(membership),
      on_damage_(std::move(on_damage)),
      next_slot_(next_slot),
      record_(std::move(record)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Standby::~Standby() {
  thread_ = {};
  announce(nullptr);
  if (node_.options.meters && !next_slot_) node_.options.meters->batches_behind = std::nullopt;
}

void Standby::follow(ClusterRecord record) {
  const std::lock_guard lock(mutex_);
  record_ = std::move(record);
}

void Standby::announce(const Layout* layout) {
  if (layout != nullptr) node_.has_state = true;
  membership_.amend([&](Candidate& self) {
    if (!next_slot_) {
      self.copied_layout = layout != nullptr ? layout->number : 0;
    } else if (layout != nullptr) {
      self.next_copy = {layout->placement(*next_slot_), layout->logged_after(*next_slot_)};
    } else {
      self.next_copy.reset();
    }
  });
}

void Standby::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "tine-standby");
  const Cancelled cancelled = [stop] { return stop.stop_requested(); };
  Copies copies(*this, cancelled);
  TxId reached = 0;
  std::uint32_t warm_layout = 0;
  for (std::unique_lock lock(mutex_); !cancelled();) {
    ClusterRecord record = record_;
    lock.unlock();
    if (next_slot_) record.layout = rescaled(record);
    Duration pause = kFollowInterval;
    if (node_.options.meters && !next_slot_)
      node_.options.meters->batches_behind = record.entry.txid - reached;
    try {
      const auto began = std::chrono::steady_clock::now();
      const bool is_fit = copies.catch_up(record);
      reached = record.entry.txid;
      // The job has gone on meanwhile, and a switch would wait for the rest.
      const bool is_near = std::chrono::steady_clock::now() - began < 2 * kFollowInterval;
      if (!is_near) pause = {};
      if (is_fit && is_near && warm_layout != record.layout.number) {
        warm_layout = record.layout.number;
        announce(&record.layout);
        log_info(next_slot_
                     ? fmt::format("this process has copied slot {} of {}, as of txid {}",
                                   *next_slot_, record.layout.workers(), reached)
                     : fmt::format("this standby has every slot's state, as of txid {}", reached));
      }
    } catch (const std::exception& trouble) {
      if (!cancelled()) {
        log_warning(fmt::format("{}: {}",
                                next_slot_ ? "the rescale waits" : "this standby falls behind",
                                trouble.what()));
      }
      pause = kPauseAfterTrouble;
      warm_layout = 0;
      announce(nullptr);
    }
    lock.lock();
    pause_.wait_for(lock, stop, pause, [] { return false; });
  }
}

}  // namespace tine::detail
