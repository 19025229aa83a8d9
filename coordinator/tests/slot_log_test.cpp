#include "tine/detail/slot_log.hpp"

#include <gmock/gmock.h>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class ListedFrames final : public FrameLog {
 public:
  explicit ListedFrames(std::vector<std::string>& frames) : frames_(frames) {}

  void append(TxId /*txid*/, std::span<const std::string> frames) override {
    frames_.insert(frames_.end(), frames.begin(), frames.end());
  }
  void scan(TxId /*from*/, const std::function<bool(std::string_view)>& visit) override {
    for (const std::string& frame : frames_) {
      if (!visit(frame)) return;
    }
  }
  void trim(TxId /*through*/) override {}

 private:
  std::vector<std::string>& frames_;
};

class SlotLogTest : public testing::Test {
 protected:
  SlotLogTest() { log.follow({{1, 1}}); }

  void append(Epoch epoch, TxId txid, const std::string& changes, const std::string& outbox = "") {
    log.append(epoch, {txid, std::make_shared<const std::string>(changes),
                       std::make_shared<const std::string>(outbox)});
  }
  std::vector<std::string> replay(TxId through) {
    std::vector<std::string> deltas;
    log.replay(0, through,
               [&](const Delta& delta) { deltas.push_back(*delta.changes + "|" + *delta.outbox); });
    return deltas;
  }
  void expect_refusal(TxId through, const std::string& why) {
    EXPECT_THAT([&] { replay(through); }, ThrowsMessage<Error>(HasSubstr("slot 3 " + why)));
  }

  std::vector<std::string> frames;
  SlotLog log{3, std::make_unique<ListedFrames>(frames), 4};
};

TEST_F(SlotLogTest, JoinsTheFramesOfEachDelta) {
  append(1, 1, "abcdef", "ghijk");
  append(1, 2, "");
  append(1, 3, "", "wxyz");
  EXPECT_EQ(frames.size(), 5);
  EXPECT_THAT(replay(3), ElementsAre("abcdef|ghijk", "|", "|wxyz"));
}

TEST_F(SlotLogTest, TakesEachTxidFromTheEpochThatDecidedIt) {
  append(1, 1, "one");
  append(1, 2, "aborted");
  append(2, 2, "two");
  append(1, 3, "zombie");
  append(2, 3, "three");
  log.follow({{1, 1}, {2, 2}});
  EXPECT_THAT(replay(3), ElementsAre("one|", "two|", "three|"));
}

TEST_F(SlotLogTest, RefusesAFrameWithAnyByteDamagedOrCutShort) {
  append(1, 1, "abc");
  const std::string sound = frames[0];
  for (std::size_t at = 0; at < sound.size(); ++at) {
    frames[0] = sound;
    frames[0][at] ^= 1;
    expect_refusal(1, "has a damaged frame after txid 0");
    frames[0] = sound.substr(0, at);
    expect_refusal(1, "has a damaged frame after txid 0");
  }
}

TEST_F(SlotLogTest, RefusesANewerFormat) {
  append(1, 1, "abc");
  for (const char version : {'\x02', '\x81'}) {
    frames[0][0] = version;
    expect_refusal(1, "has a newer format");
  }
}

TEST_F(SlotLogTest, RefusesAGapWhicheverFrameIsMissing) {
  append(1, 1, "one");
  append(1, 2, "three frames");
  append(1, 3, "end");
  const std::vector<std::string> whole = frames;
  for (const int missing : {1, 2, 3}) {
    frames = whole;
    frames.erase(frames.begin() + missing);
    expect_refusal(3, "has lost txid 2");
  }
}

}  // namespace
}  // namespace tine::detail
