#include "producer_pair.hpp"

#include <utility>

namespace tine::detail::kafka {

ProducerPair::ProducerPair(std::unique_ptr<Producer> first, std::unique_ptr<Producer> second,
                           const Patience& patience)
    : current_(std::move(first)), resting_(std::move(second)) {
  current_->initialize(patience);
  resting_->initialize(patience);
}

void ProducerPair::pass_turn() {
  // A broker whose markers take no offsets is served by the first producer alone.
  if (!current_->has_seen_marker()) return;
  std::swap(current_, resting_);
  current_->take_over(*resting_);
}

void ProducerPair::recount(const std::string& topic, const Patience& patience) {
  for (Producer* producer : {current_.get(), resting_.get()}) {
    Client& client = producer->client();
    producer->spread(client.topic(topic), client.partition_count(topic, patience));
  }
}

}  // namespace tine::detail::kafka
