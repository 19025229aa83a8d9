// Reads a topic and prints how many records it has: the ceiling for a job that uses librdkafka.
#include <algorithm>
#include <cstdio>
#include <future>
#include <thread>

#include "driver/bare_consumer.hpp"

int main(int argc, char** argv) {
  using namespace tine::bench;
  if (argc != 3) {
    std::fputs("usage: bare-reader HOST:PORT TOPIC\n", stderr);
    return 2;
  }
  const int shares = std::clamp<int>(std::thread::hardware_concurrency(), 1, kPartitions);
  std::vector<std::future<long>> counts;
  for (int share = 0; share < shares; ++share) {
    counts.push_back(std::async(std::launch::async, [=] {
      long count = 0;
      BareConsumer(argv[1], argv[2], share, shares).read_to_end([&](const auto&) { ++count; });
      return count;
    }));
  }
  long total = 0;
  for (auto& count : counts) total += count.get();
  std::printf("%ld\n", total);
}
