#include "stored_ledger.hpp"

#include <utility>

#include "registry_values.hpp"

namespace tine::detail {
namespace {

/// A job with a few partitions stays below this, and so never has a layer.
constexpr std::size_t kSmallProgressBytes = 1024;
/// A layer's round trips are taken to cost as much as repeating this many bytes.
constexpr std::size_t kLayerCostBytes = std::size_t{8} << 10;
constexpr int kLedgerReadTries = 20;

std::string layer_name(std::uint32_t number) { return fmt::format("progress-{}", number); }

std::string layer_bytes(const Progress& progress, const Progress& base) {
  ProgressLayer layer{progress};
  layer.abridgement = abridge(layer.progress, base);
  return versioned(layer);
}

}  // namespace

const Progress& StoredLedger::top_of(const Layers& layers) {
  static const Progress kNone;
  return layers.empty() ? kNone : layers.back().progress;
}

void StoredLedger::create(const ClusterRecord& first) {
  const std::optional<Registry::Value> stored = registry_.read(kLedger);
  if (stored && unversioned<LedgerHead>(kLedger, stored->bytes).record.birth == first.birth) return;
  registry_.write(kLedger, versioned(LedgerHead{first}),
                  stored ? std::optional(stored->version) : std::nullopt);
}

std::optional<ClusterRecord> StoredLedger::read_head() const {
  std::optional<LedgerHead> head = read_stored<LedgerHead>(registry_, kLedger);
  if (!head) return std::nullopt;
  head->record.entry.progress = {};
  return std::move(head->record);
}

std::optional<ClusterRecord> StoredLedger::read() {
  is_author_ = false;
  std::optional<Registry::Version> tried;
  for (int tries = 0; tries < kLedgerReadTries; ++tries) {
    const std::optional<Registry::Value> stored = registry_.read(kLedger);
    if (!stored) return std::nullopt;
    auto head = unversioned<LedgerHead>(kLedger, stored->bytes);

    // The top ones are the first to be replaced, if the coordinator is writing meanwhile.
    std::vector<std::string> values;
    for (auto name = head.layers.rbegin(); name != head.layers.rend(); ++name) {
      std::optional<Registry::Value> value = registry_.read(layer_name(name->number));
      if (value && stable_hash(value->bytes) == name->hash) {
        values.push_back(std::move(value->bytes));
      } else if (std::exchange(tried, stored->version) == stored->version) {
        throw Error(fmt::format(
            "the ledger in ZooKeeper needs the value {}, which is missing or is not the one that "
            "it names; restore ZooKeeper's current data, or start from a savepoint",
            layer_name(name->number)));
      } else {
        break;
      }
    }
    if (values.size() < head.layers.size()) continue;

    Layers layers;
    for (const auto& [number, hash] : head.layers) {
      const std::string& bytes = values[values.size() - 1 - layers.size()];
      auto layer = unversioned<ProgressLayer>(layer_name(number), bytes);
      complete(layer.progress, layer.abridgement, top_of(layers));
      layers.push_back({number, hash, bytes.size(), std::move(layer.progress)});
    }
    complete(head.record.entry.progress, head.abridgement, top_of(layers));
    version_ = stored->version;
    layers_ = std::move(layers);
    progress_ = head.record.entry.progress;
    return std::move(head.record);
  }
  throw Retry("the ledger changes faster than it can be read");
}

bool StoredLedger::write(const ClusterRecord& record, Registry::Version version) {
  const bool is_author = std::exchange(is_author_, false);
  if (version != version_) return false;
  const Progress& progress = record.entry.progress;
  Layers layers = layers_;
  const std::size_t carried = layer_bytes(progress, top_of(layers)).size();
  const std::size_t moved = layer_bytes(progress, progress_).size();
  if (carried > std::max(moved, kSmallProgressBytes)) repeated_ += carried - moved;
  if (is_author && repeated_ > kLayerCostBytes + 2 * moved) {
    if (!add_layer(layers, progress)) return false;
    repeated_ = 0;
  }

  LedgerHead head{record};
  for (const Layer& layer : layers) head.layers.push_back({layer.number, layer.hash});
  head.abridgement = abridge(head.record.entry.progress, top_of(layers));
  const auto written = registry_.write(kLedger, versioned(head), version);
  if (!written) return false;
  version_ = *written;
  layers_ = std::move(layers);
  progress_ = progress;
  return is_author_ = true;
}

/// It must never replace a layer that the head names, however late its write lands. Only the head's
/// author comes here, so another writes a layer only after it has moved the head. That is after the
/// check below, and so fails this compare-and-set.
bool StoredLedger::add_layer(Layers& layers, const Progress& progress) {
  std::uint32_t number = 0;
  while (std::ranges::count(layers, number, &Layer::number) > 0) ++number;
  std::string bytes = layer_bytes(progress, top_of(layers));
  while (!layers.empty() && layers.back().bytes <= 2 * bytes.size()) {
    layers.pop_back();
    bytes = layer_bytes(progress, top_of(layers));
  }
  layers.push_back({number, stable_hash(bytes), bytes.size(), progress});

  const std::optional<Registry::Value> unused = registry_.read(layer_name(number));
  const std::optional<Registry::Value> head = registry_.read(kLedger);
  return head && head->version == version_ &&
         registry_.write(layer_name(number), bytes,
                         unused ? std::optional(unused->version) : std::nullopt);
}

}  // namespace tine::detail
