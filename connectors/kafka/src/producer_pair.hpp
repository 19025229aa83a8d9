#pragma once

#include <memory>
#include <string>

#include "producer.hpp"

namespace tine::detail::kafka {

/// Two producers of one cursor topic that take turns. Kafka refuses a producer's transaction until
/// it has written the markers of its last, and librdkafka then waits a fixed 20 ms.
///
/// Of two pairs with the same ids, at most one can write, however their starts interleave. Each
/// initialises its first producer before its second, and then commits with the first before it uses
/// the second. So a pair that holds only the second id never gets to use it.
class ProducerPair {
 public:
  /// Shuts out earlier producers of both transactional ids, and settles their transactions.
  ProducerPair(std::unique_ptr<Producer> first, std::unique_ptr<Producer> second,
               const Patience& patience);

  /// The one whose turn it is.
  Producer& current() { return *current_; }
  /// Once that has committed.
  void pass_turn();

  /// Has both count the topic's partitions anew, so that they put a key in the same one, and spread
  /// the records with no key over them.
  void recount(const std::string& topic, const Patience& patience);

 private:
  std::unique_ptr<Producer> current_;
  std::unique_ptr<Producer> resting_;
};

}  // namespace tine::detail::kafka
