#include "tine/detail/kept_views.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tine/detail/cluster_services.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

/// A query that needs a view for longer than this holds it.
constexpr auto kGrace = 250ms;
/// How long a read waits for a txid that the ledger has, and this worker has yet to reveal.
constexpr auto kRevealWait = 200ms;
constexpr std::size_t kKeysAtOnce = 64;

void get_rows(const View& view, const ViewRead& request, ViewReply& reply) {
  std::size_t bytes = 0;
  while (reply.answered < request.keys.size() && bytes < kReadReplyBytes) {
    std::vector<KeyRef> keys;
    for (const auto& [shard, key] : std::span(request.keys).subspan(reply.answered)) {
      keys.push_back({key, shard});
      if (keys.size() == kKeysAtOnce) break;
    }
    std::vector<std::optional<ViewRow>> found(keys.size());
    view.get(request.state, keys, [&](std::size_t index, const StoredRow& row) {
      found[index] = {
          static_cast<std::uint32_t>(reply.answered + index), {}, std::string(row.value), row.due};
    });
    for (std::size_t at = 0; at < found.size() && bytes < kReadReplyBytes; ++at, ++reply.answered) {
      if (found[at]) bytes += reply.rows.emplace_back(std::move(*found[at])).value.size();
    }
  }
}

void scan_rows(const View& view, const ViewRead& request, ViewReply& reply) {
  const auto& [shard, from] = request.keys.front();
  const auto cursor = view.scan(request.state, shard, from, request.to);
  std::size_t bytes = 0;
  while (const StoredRow* row = cursor->next()) {
    reply.more =
        !reply.rows.empty() && (reply.rows.size() >= request.limit || bytes >= kReadReplyBytes);
    if (reply.more) return;
    reply.rows.push_back({0, std::string(row->key), std::string(row->value), row->due});
    bytes += row->key.size() + row->value.size() + 16;
  }
}

}  // namespace

void KeptViews::add(Placement placement, std::shared_ptr<const View> view, bool is_settled) {
  {
    const std::lock_guard lock(mutex_);
    placement_ = placement;
    const TxId txid = view->txid();
    if (is_settled) settled_ = txid;
    for (auto& [earlier, kept] : views_) {
      if (earlier < txid && earlier != settled_)
        kept.until = std::min(kept.until, Clock::now() + kGrace);
    }
    views_[txid].view.swap(view);
  }
  added_.notify_all();
}

void KeptViews::set_output(std::function<std::string(TxId)> output) {
  const std::lock_guard lock(mutex_);
  output_ = std::move(output);
}

void KeptViews::prune() {
  const auto now = Clock::now();
  std::vector<std::shared_ptr<const View>> freed_outside_the_lock;
  const std::lock_guard lock(mutex_);
  std::erase_if(views_, [&](const auto& entry) {
    const Kept& kept = entry.second;
    const auto runs = [&](const auto& lease) { return lease.second > now; };
    if (kept.until > now || std::ranges::any_of(kept.leases, runs)) return false;
    freed_outside_the_lock.push_back(kept.view);
    return true;
  });
}

void KeptViews::clear() {
  {
    const std::lock_guard lock(mutex_);
    views_.clear();
    output_ = nullptr;
  }
  const std::lock_guard reads_ended(reading_);
}

std::shared_ptr<const View> KeptViews::find(const ViewRead& request) {
  std::unique_lock lock(mutex_);
  added_.wait_for(lock, kRevealWait,
                  [&] { return views_.empty() || views_.rbegin()->first >= request.txid; });
  const auto found = views_.find(request.txid);
  if (found == views_.end() || placement_ != request.placement) {
    throw Retry(
        fmt::format("slot {} has no view of txid {}", request.placement.slot, request.txid));
  }
  if (request.kind == ViewRead::Kind::hold) {
    auto& leases = found->second.leases;
    leases[request.holder] = Clock::now() + std::clamp<Duration>(request.lease, 0h, 1h);
    std::erase_if(leases, [](const auto& lease) { return lease.second <= Clock::now(); });
  }
  return found->second.view;
}

ViewReply KeptViews::read_output(const ViewRead& request) {
  std::unique_lock lock(mutex_);
  std::string fresh;
  if (const auto output = output_; output && request.offset == 0) {
    lock.unlock();
    fresh = output(request.txid);
    lock.lock();
  }
  const auto kept = views_.find(request.txid);
  if (kept == views_.end()) throw Retry("the worker has left its slot");
  std::string& bytes = kept->second.outputs[request.holder];
  if (request.offset == 0) bytes = std::move(fresh);
  if (request.offset >= bytes.size()) throw Retry("the worker has taken its slot anew");
  ViewReply reply{.rows = {{.value = bytes.substr(request.offset, kReadReplyBytes)}},
                  .more = request.offset + kReadReplyBytes < bytes.size()};
  if (!reply.more) kept->second.outputs.erase(request.holder);
  return reply;
}

std::string KeptViews::read(std::string_view bytes) {
  const auto request = decoded<ViewRead>(bytes);
  const std::shared_lock reading(reading_);
  const std::shared_ptr<const View> view = find(request);
  const Catalog& catalog = view->catalog();
  const auto is_shard = [&](const auto& key) { return key.first < catalog.shards; };
  ViewReply reply;
  try {
    if (request.kind == ViewRead::Kind::hold) return encoded(reply);
    if (request.kind == ViewRead::Kind::output) return encoded(read_output(request));
    if (request.state >= catalog.states.size() || request.keys.empty() ||
        !std::ranges::all_of(request.keys, is_shard)) {
      throw Error("a read names no state or shard of this job");
    }
    (request.kind == ViewRead::Kind::get ? get_rows : scan_rows)(*view, request, reply);
    std::string whole = encoded(reply);
    if (whole.size() > 3 * kMaxPeerBytes) throw Error("a row is too large for a query");
    return whole;
  } catch (const Error& error) {
    return encoded(ViewReply{.error = error.what()});
  }
}

}  // namespace tine::detail
