// Makes a key, a value or outputs of the size that a record asks for.
#include <sys/mman.h>

#include <tine/tine.hpp>

namespace {

struct Sizes {
  std::size_t key;
  std::size_t value;
  std::vector<std::size_t> outputs;
};
BOOST_DESCRIBE_STRUCT(Sizes, (), (key, value, outputs))

/// They take no memory until they are copied.
std::string_view zeros(std::size_t count) {
  constexpr std::size_t kMost = std::size_t{2} << 30;
  static const void* const pages =
      mmap(nullptr, kMost, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED || count > kMost) throw std::bad_alloc();
  return {static_cast<const char*>(pages), count};
}

void build(tine::Topology& topology) {
  const auto in = topology.source("in", tine::json<Sizes>());
  in.group_by([](const Sizes& sizes) {
      return zeros(sizes.key);
    }).to_table("table", [](const Sizes& sizes) { return std::string(zeros(sizes.value)); });
  in.flat_map([](const Sizes& sizes) { return sizes.outputs; })
      .map(zeros)
      .sink("out", tine::bytes());
}

}  // namespace

int main(int argc, char** argv) { return tine::run("oversized-job", build, argc, argv); }
