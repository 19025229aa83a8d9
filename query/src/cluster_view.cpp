#include "tine/detail/cluster_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "tine/detail/refusal.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxIdleLinks = 128;
/// A scan of all shards starts each with a small page, since it may need few of its rows.
constexpr std::uint32_t kFirstPageRows = 32;
constexpr std::uint32_t kMaxPageRows = 8192;

/// Whether its indexes can be used, and asking on will come to an end.
bool answers(const ViewReply& reply, const ViewRead& request) {
  if (request.kind == ViewRead::Kind::output) {
    return reply.rows.size() == 1 && !reply.rows.front().value.empty();
  }
  if (request.kind != ViewRead::Kind::get) return true;
  const auto is_answered = [&](const ViewRow& row) { return row.index < reply.answered; };
  return reply.answered > 0 && reply.answered <= request.keys.size() &&
         std::ranges::all_of(reply.rows, is_answered);
}

}  // namespace

ViewReply ReadLinks::read(const std::string& address, const ViewRead& request) {
  if (address == network_.address()) return decoded<ViewReply>(own_.read(encoded(request)));
  std::unique_ptr<Peer> peer;
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(idle_, address, &decltype(idle_)::value_type::first);
  if (found != idle_.end()) {
    peer = std::move(found->second);
    idle_.erase(found);
  }
  lock.unlock();

  if (!peer) peer = network_.connect(address, catalog.uuid);
  auto reply = decoded<ViewReply>(peer->read(encoded(request)));
  lock.lock();
  if (idle_.size() == kMaxIdleLinks) idle_.erase(idle_.begin());
  idle_.emplace_back(address, std::move(peer));
  return reply;
}

class ClusterView::Cursor final : public RowCursor {
 public:
  Cursor(const ClusterView& view, ViewRead request) : view_(view), request_(std::move(request)) {}

  const StoredRow* next() override {
    if (at_ == page_.rows.size()) {
      if (!page_.more) return nullptr;
      auto& [shard, from] = request_.keys.front();
      if (!page_.rows.empty()) from = page_.rows.back().key + '\0';
      page_ = view_.read(view_.owner(shard), request_);
      request_.limit = std::min(2 * request_.limit, kMaxPageRows);
      at_ = 0;
      if (page_.rows.empty()) return nullptr;
    }
    const ViewRow& row = page_.rows[at_++];
    row_ = {row.key, row.value, row.due};
    return &row_;
  }

 private:
  const ClusterView& view_;
  ViewRead request_;
  ViewReply page_{.more = true};
  std::size_t at_ = 0;
  StoredRow row_;
};

ClusterView::~ClusterView() {
  // A lease that is not ended runs out.
  try {
    ViewRead release{.kind = ViewRead::Kind::hold, .holder = holder_};
    for (WorkerId slot = 0; slot < held_; ++slot) read(slot, release);
  } catch (const std::exception&) {
    return;
  }
}

void ClusterView::hold(Duration lease) {
  std::random_device random;
  holder_ = std::uniform_int_distribution<std::uint64_t>()(random);
  ViewRead request{.kind = ViewRead::Kind::hold, .holder = holder_, .lease = lease};
  for (; held_ < seats_.size(); ++held_) read(held_, request);
}

std::string ClusterView::undelivered(WorkerId slot) const {
  std::string bytes;
  for (bool more = true; more;) {
    ViewRead request{.kind = ViewRead::Kind::output, .holder = holder_, .offset = bytes.size()};
    const ViewReply reply = read(slot, request);
    bytes += reply.rows.front().value;
    more = reply.more;
  }
  return bytes;
}

WorkerId ClusterView::owner(Shard shard) const {
  return static_cast<WorkerId>(owner_of(shard, catalog().shards, seats_.size()));
}

ViewReply ClusterView::read(WorkerId slot, ViewRead& request) const {
  if (cancelled_ != nullptr && *cancelled_)
    throw Refusal(Reason::stopping, "the process is stopping");
  request.placement = {layout_, slot, static_cast<std::uint32_t>(seats_.size())};
  request.txid = txid_;
  try {
    ViewReply reply = links_->read(seats_[slot].address, request);
    if (!reply.error.empty())
      throw Error(fmt::format("the worker of slot {}: {}", slot, reply.error));
    if (!answers(reply, request)) {
      throw Error(fmt::format("the reply of slot {} does not fit what it was asked", slot));
    }
    return reply;
  } catch (const Retry& retry) {
    trouble_ = fmt::format("the worker of slot {} did not answer ({})", slot, retry.what());
    throw Retry(trouble_);
  }
}

void ClusterView::get(StateId state, std::span<const KeyRef> keys,
                      const std::function<void(std::size_t, const StoredRow&)>& found) const {
  std::map<WorkerId, std::vector<std::size_t>> by_owner;
  for (std::size_t at = 0; at < keys.size(); ++at) by_owner[owner(keys[at].shard)].push_back(at);
  for (const auto& [slot, all] : by_owner) {
    for (std::span<const std::size_t> left = all; !left.empty();) {
      ViewRead request{.state = state};
      for (std::size_t at = 0, bytes = 0; at < left.size() && bytes < kReadReplyBytes; ++at) {
        const KeyRef& key = keys[left[at]];
        request.keys.emplace_back(key.shard, key.key);
        bytes += key.key.size() + 8;
      }
      const ViewReply reply = read(slot, request);
      for (const ViewRow& row : reply.rows) {
        found(left[row.index], {keys[left[row.index]].key, row.value, row.due});
      }
      left = left.subspan(reply.answered);
    }
  }
}

std::unique_ptr<RowCursor> ClusterView::scan(StateId state, Shard shard, std::string_view from,
                                             std::string_view to) const {
  return std::make_unique<Cursor>(*this, ViewRead{.kind = ViewRead::Kind::scan,
                                                  .state = state,
                                                  .keys = {{shard, std::string(from)}},
                                                  .to = std::string(to),
                                                  .limit = kFirstPageRows});
}

DuePlace ClusterView::due_keys(StateId /*state*/, Shard /*shard*/, const DuePlace& /*from*/,
                               std::size_t /*most*/, std::vector<std::string>& /*keys*/) const {
  throw Error("a query cannot ask which rows are due");
}

}  // namespace tine::detail
