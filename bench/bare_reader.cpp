// Reads a topic and prints how many records it has: the ceiling for a job that uses librdkafka.
#include <cstdio>

#include "driver/bare_consumer.hpp"

int main(int argc, char** argv) {
  using namespace tine::bench;
  if (argc != 3) {
    std::fputs("usage: bare-reader HOST:PORT TOPIC\n", stderr);
    return 2;
  }
  const long total = sum_of_shares([=](int share, int shares) {
    long count = 0;
    BareConsumer(argv[1], argv[2], share, shares).read_to_end([&](const auto&) { ++count; });
    return count;
  });
  std::printf("%ld\n", total);
}
