// Reads a topic and only takes each record apart, as a workload must. It keeps and writes nothing.
// It uses the libraries that Tine does, in their usual way.
#include <simdjson.h>

#include <map>

#include "driver/bare_consumer.hpp"

namespace tine::bench {
namespace {

// Each gives a number that depends on all that it found, so that no work is left out.
struct Words {
  static std::size_t take(std::string_view text) {
    std::size_t sum = simdjson::validate_utf8(text.data(), text.size()) ? 1 : 0;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end + 1) {
      end = std::min(text.find(' ', at), text.size());
      sum += end;
    }
    return sum;
  }
};

struct Spend {
  std::size_t take(std::string_view text) {
    const simdjson::dom::object bid = parser.parse(text.data(), text.size());
    return std::string_view(bid["bidder"]).size() + std::uint64_t{bid["price"]};
  }

  simdjson::dom::parser parser;
};

struct HotItems {
  std::size_t take(std::string_view text) {
    const simdjson::dom::object bid = parser.parse(text.data(), text.size());
    return std::uint64_t{bid["auction"]} + std::uint64_t{bid["at"]};
  }

  simdjson::dom::parser parser;
};

template <class Work>
long run(char** arguments) {
  return sum_of_shares([=](int share, int shares) {
    Work work;
    long count = 0;
    BareConsumer(arguments[1], arguments[2], share, shares).read_to_end([&](const auto& message) {
      if (work.take(value_of(message)) > 0) ++count;
    });
    return count;
  });
}

}  // namespace
}  // namespace tine::bench

int main(int argc, char** argv) {
  using namespace tine::bench;
  const std::map<std::string, long (*)(char**)> works{
      {"words", run<Words>}, {"spend", run<Spend>}, {"hot-items", run<HotItems>}};
  if (argc != 4 || !works.contains(argv[3])) {
    std::fputs("usage: bare-job HOST:PORT TOPIC words|spend|hot-items\n", stderr);
    return 2;
  }
  std::printf("%ld\n", works.at(argv[3])(argv));
}
