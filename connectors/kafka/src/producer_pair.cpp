#include "producer_pair.hpp"

#include <utility>

namespace tine::detail::kafka {

ProducerPair::ProducerPair(std::unique_ptr<Producer> first, std::unique_ptr<Producer> second,
                           const Patience& patience)
    : current_(std::move(first)), resting_(std::move(second)) {
  current_->initialize(patience);
  resting_->initialize(patience);
}

void ProducerPair::write(const std::function<void(Producer&)>& transact) {
  try {
    transact(*current_);
  } catch (const Producer::MarkerMissing&) {
    // If Kafka has dropped the marker, only the same producer's next one completes that commit.
    current_->abort();
    std::swap(current_, resting_);
    transact(*current_);
    return;
  }
  // A broker whose markers take no offsets is served by the first producer alone.
  if (!current_->has_seen_marker()) return;
  std::swap(current_, resting_);
  current_->take_over(*resting_);
}

}  // namespace tine::detail::kafka
