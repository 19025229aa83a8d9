#include "tine/detail/slot_log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tine/detail/value_codec.hpp"

namespace tine::detail {
namespace {

constexpr char kFrameVersion = 1;
constexpr std::size_t kUnchecked = 1 + sizeof(std::uint64_t);
/// Frames are made and sent this many at a time, so that a large delta is not in memory twice.
constexpr std::size_t kFramesAtOnce = 8;

/// A delta's stated size is believed only this far before its bytes have come.
constexpr std::uint64_t kMostReserved = std::uint64_t{32} << 20;

struct FrameHeader {
  Epoch epoch = 0;
  TxId txid = 0;
  std::uint64_t part = 0;
  std::uint64_t changes = 0;
  std::uint64_t outbox = 0;

  BOOST_DESCRIBE_CLASS(FrameHeader, (), (epoch, txid, part, changes, outbox), (), ())
};

std::string_view take_front(std::string_view& bytes, std::size_t most) {
  const std::string_view front = bytes.substr(0, most);
  bytes.remove_prefix(front.size());
  return front;
}

}  // namespace

void SlotLog::append(Epoch epoch, const Delta& delta) {
  std::string_view changes = *delta.changes;
  std::string_view outbox = *delta.outbox;
  FrameHeader header{epoch, delta.txid, 0, changes.size(), outbox.size()};
  std::vector<std::string> frames;
  for (bool last = false; !last; ++header.part) {
    const std::string_view first = take_front(changes, frame_bytes_);
    const std::string_view second = take_front(outbox, frame_bytes_ - first.size());
    std::string& frame = frames.emplace_back(kUnchecked, kFrameVersion);
    encode_value(header, frame);
    frame.reserve(frame.size() + first.size() + second.size());
    frame.append(first).append(second);
    const std::uint64_t hash = stable_hash(std::string_view(frame).substr(kUnchecked));
    std::memcpy(&frame[1], &hash, sizeof hash);

    last = changes.empty() && outbox.empty();
    if (!last && frames.size() < kFramesAtOnce) continue;
    frames_->append(delta.txid, frames);
    frames.clear();
  }
}

void SlotLog::replay(TxId after, TxId through, const std::function<void(Delta)>& visit) {
  replay_while(after, through, [&](Delta delta) {
    visit(std::move(delta));
    return true;
  });
}

void SlotLog::replay_while(TxId after, TxId through, const std::function<bool(Delta)>& visit) {
  if (after >= through) return;
  const auto refuse = [&](std::string_view why) {
    throw Error(fmt::format("the delta log of slot {} {}", slot_, why));
  };
  const auto refuse_frame = [&] {
    refuse(fmt::format(
        "has a damaged frame after txid {}; restore its partition from a sound replica", after));
  };
  const auto deciding_epoch = [&](TxId txid) {
    const auto later = history_.upper_bound(txid);
    return later == history_.begin() ? Epoch{0} : std::prev(later)->second;
  };

  std::uint64_t part = 0;
  std::string changes;
  std::string outbox;
  frames_->scan(after + 1, [&](std::string_view frame) {
    if (!frame.empty() && static_cast<unsigned char>(frame.front()) > kFrameVersion) {
      refuse("has a newer format; run the newer Tine that wrote it");
    }
    ByteReader in(frame.substr(std::min<std::size_t>(1, frame.size())));
    if (frame.size() < kUnchecked || frame.front() != kFrameVersion ||
        in.raw<std::uint64_t>() != stable_hash(frame.substr(kUnchecked))) {
      refuse_frame();
    }
    const auto header = read_value<FrameHeader>(in);
    if (header.txid != after + 1 || header.part != part) return true;
    if (header.epoch != deciding_epoch(header.txid)) return true;

    std::string_view bytes = in.rest();
    changes.reserve(std::min(header.changes, kMostReserved));
    outbox.reserve(std::min(header.outbox, kMostReserved));
    changes.append(take_front(bytes, header.changes - changes.size()));
    outbox.append(bytes);
    if (changes.size() > header.changes || outbox.size() > header.outbox) refuse_frame();
    ++part;
    if (changes.size() < header.changes || outbox.size() < header.outbox) return true;
    part = 0;
    if (!visit({++after, std::make_shared<const std::string>(std::exchange(changes, {})),
                std::make_shared<const std::string>(std::exchange(outbox, {}))})) {
      through = after;
    }
    return after < through;
  });
  if (after < through) {
    refuse(
        fmt::format("has lost txid {}, which the ledger says was committed; restore its partition "
                    "from a sound replica",
                    after + 1));
  }
}

}  // namespace tine::detail
