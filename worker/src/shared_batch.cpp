#include "shared_batch.hpp"

#include <algorithm>

#include "tine/detail/pipeline.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {
namespace {

struct PartitionNews {
  std::uint32_t id = 0;
  Time watermark;
  std::vector<Jump> jumps;
  ReaderStatus status;

  BOOST_DESCRIBE_CLASS(PartitionNews, (), (id, watermark, jumps, status), (), ())
};

struct ReadingNews {
  bool has_input = false;
  std::vector<PartitionNews> partitions;

  BOOST_DESCRIBE_CLASS(ReadingNews, (), (has_input, partitions), (), ())
};

}  // namespace

SharedBatch::SharedBatch(const BoundJob& job)
    : inputs(*job.plan),
      shuffled(job.options.threads),
      cached(job.options.threads),
      job_(job),
      shuffling_(Pipeline::stages(*job.plan, std::nullopt) + 1) {
  const std::vector<PlanNode>& nodes = job.plan->nodes;
  for (auto& sent : shuffled) sent.resize(nodes.size() * job.all_threads());
  if (job.placement.workers > 1) received_.resize(received_at(nodes.size(), 0, 0));
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (nodes[id].shuffles && !nodes[id].function) shuffling_[nodes[id].stage].push_back(id);
  }
}

std::size_t SharedBatch::received_at(std::size_t node, std::size_t from, std::size_t to) const {
  return (node * job_.all_threads() + from) * job_.options.threads + to;
}

std::string_view SharedBatch::incoming(std::size_t node, std::size_t from, std::size_t to) const {
  const std::size_t first = job_.first_thread();
  if (from / job_.options.threads != job_.placement.slot) {
    return received_[received_at(node, from, to - first)];
  }
  return shuffled[from - first][node * job_.all_threads() + to].view();
}

bool SharedBatch::reads(std::uint32_t partition) const {
  const std::optional<std::size_t> source = inputs.partitions[partition].source;
  return source && job_.reader_of(partition, job_.plan->sources[*source]) / job_.options.threads ==
                       job_.placement.slot;
}

bool SharedBatch::has_parcels(std::size_t step) const {
  return job_.placement.workers > 1 && (step == 0 || !shuffling_[step].empty());
}

template <class Visit>
void SharedBatch::for_each_route(std::size_t step, Visit visit) const {
  for (const std::size_t node : shuffling_[step]) {
    for (std::size_t from = 0; from < job_.options.threads; ++from) {
      for (std::size_t to = 0; to < job_.options.threads; ++to) visit(node, from, to);
    }
  }
}

Parcels SharedBatch::pack(std::size_t step) const {
  ReadingNews news{has_input};
  for (std::size_t at = 0; step == 0 && at < changed.size(); ++at) {
    const std::uint32_t id = changed[at];
    const PartitionProgress& known = inputs.progress[id];
    news.partitions.push_back({id, known.watermark, known.jumps, inputs.partitions[id]});
  }

  Parcels parcels(job_.placement.workers);
  for (WorkerId slot = 0; slot < parcels.size(); ++slot) {
    if (slot == job_.placement.slot) continue;
    if (step == 0) encode_value(news, parcels[slot]);
    encode_value(unfinished, parcels[slot]);
    std::vector<std::string_view> pieces;
    std::size_t size = parcels[slot].size();
    for_each_route(step, [&](std::size_t node, std::size_t from, std::size_t to) {
      pieces.push_back(
          shuffled[from][node * job_.all_threads() + slot * job_.options.threads + to].view());
      size += pieces.back().size() + kMaxVarintBytes;
    });
    parcels[slot].reserve(size);
    for (const std::string_view piece : pieces) put_sized(parcels[slot], piece);
  }
  return parcels;
}

void SharedBatch::unpack(std::size_t step, Parcels parcels) {
  const Parcels& kept = parcels_.emplace_back(std::move(parcels));
  for (WorkerId slot = 0; slot < kept.size(); ++slot) {
    if (slot == job_.placement.slot) continue;
    ByteReader in(kept[slot]);
    const ReadingNews news = step == 0 ? read_value<ReadingNews>(in) : ReadingNews{};
    has_input |= news.has_input;
    unfinished.add(read_value<FiredThrough>(in));
    for (const PartitionNews& partition : news.partitions) {
      inputs.progress.at(partition.id).watermark = partition.watermark;
      inputs.progress[partition.id].jumps = partition.jumps;
      static_cast<ReaderStatus&>(inputs.partitions[partition.id]) = partition.status;
      inputs.note(partition.id);
    }
    for_each_route(step, [&](std::size_t node, std::size_t from, std::size_t to) {
      received_[received_at(node, slot * job_.options.threads + from, to)] = in.sized();
    });
  }
}

std::size_t SharedBatch::cache_share() const {
  std::vector<std::size_t> sizes = cached;
  std::ranges::sort(sizes);
  std::size_t left = job_.budget.row_caches;
  std::size_t at = 0;
  for (; at + 1 < sizes.size() && sizes[at] < left / (sizes.size() - at); ++at) left -= sizes[at];
  return left / (sizes.size() - at);
}

void SharedBatch::release() {
  view.reset();
  parcels_.clear();
  for (std::vector<Buffer>& of_thread : shuffled) {
    for (Buffer& sent : of_thread) sent.release(job_.budget.batch);
  }
}

}  // namespace tine::detail
