#include "cluster/progress_link.hpp"

#include <gmock/gmock.h>

#include "moving_progress.hpp"

namespace tine::detail {
namespace {

class ProgressLink : public testing::Test {
 protected:
  /// A cut, after a record of that partition.
  std::string next_cut(ProgressSender& from, std::size_t id) {
    read_a_record(progress, id);
    ++offsets[id];
    return peer_message_bytes(from.abridged({1, ToMember(Cut{.from = progress})}));
  }
  std::vector<std::int64_t> take(const std::string& bytes) {
    PeerMessage mail = receiver->completed(read_peer_message(bytes));
    return offsets_in(*progress_in(mail));
  }

  Progress progress = progress_of(100);
  std::vector<std::int64_t> offsets = std::vector<std::int64_t>(100);
  ProgressSender sender;
  std::optional<ProgressReceiver> receiver{std::in_place};
};

TEST_F(ProgressLink, OnlyTheFirstMessageIsWhole) {
  const std::string first = next_cut(sender, 0);
  take(first);
  for (std::size_t id = 0; id < 100; id += 7) {
    const std::string next = next_cut(sender, id);
    EXPECT_LT(next.size(), first.size() / 20);
    EXPECT_EQ(take(next), offsets);
  }
}

TEST_F(ProgressLink, AMessageIsRefusedUnlessItFollowsTheLast) {
  ProgressSender rival;
  std::string late;
  const std::vector<std::function<void()>> mishaps{[&] { late = next_cut(sender, 1); },
                                                   [&] { take(next_cut(rival, 2)); },
                                                   [&] { receiver.emplace(); }};
  take(next_cut(sender, 0));
  for (const auto& mishap : mishaps) {
    mishap();
    EXPECT_THROW(take(next_cut(sender, 3)), Retry);
    sender.start_over();
    take(next_cut(sender, 4));
    EXPECT_THROW(take(late), Retry);
    const std::string next = next_cut(sender, 5);
    EXPECT_EQ(take(next), offsets);
  }
}

}  // namespace
}  // namespace tine::detail
