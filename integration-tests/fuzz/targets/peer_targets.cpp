// What the processes of a cluster send each other.
#include "job/src/cluster/progress_link.hpp"
#include "samples.hpp"
#include "storm/src/tuple_bytes.hpp"
#include "tine/detail/cluster_view.hpp"
#include "tine/detail/member.hpp"
#include "tine/detail/shuffle.hpp"
#include "worker/src/shared_batch.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;

void read_peer_letter(std::string_view bytes) {
  PeerMessage letter = read_peer_message(bytes);
  insist_on_round_trip(
      bytes, [](std::string_view it) { return peer_message_bytes(read_peer_message(it)); });
  if (Progress* const progress = progress_in(letter)) {
    complete(*progress, letter.abridgement, sample_entry(1).progress);
  }
  if (auto* const message = std::get_if<ToMember>(&letter.message)) {
    Member member(2);
    member.on_message(sample_record());
    member.on_message(std::move(*message));
  }
}

Inputs letter_seeds() {
  ClusterRecord next = sample_record();
  ++next.serial;
  const Progress progress = next.entry.progress;
  const std::vector<Diversion> diversions{{0, 3, "map", "it threw"}};
  const BatchReport report{.partitions = {{0, progress.partitions[0]}},
                           .counters = progress.counters,
                           .catalog = CatalogMark{1}};
  Inputs seeds;
  for (const ToMember& message : std::vector<ToMember>{
           next, Cut{.from = progress, .diversions = diversions}, Prepare{1, 2}}) {
    seeds.push_back(peer_message_bytes({1, message}));
    seeds.push_back(peer_message_bytes({1, message, 2, Abridgement{{2, {1}}, {1, {0}}}}));
  }
  for (const ToLeader& message :
       std::vector<ToLeader>{Ready{1, 2}, Processed{1, 2, report}, Prepared{1, 9},
                             Failed{1, {Failure::Kind::divert, "why", diversions}},
                             SnapshotTaken{1, {1, 0, 8, 1}}, RescaleWanted{1, 3}}) {
    seeds.push_back(peer_message_bytes({2, message}));
  }
  return seeds;
}

/// One of two workers, of a thread each, in a job that shuffles once.
class ShufflingWorker final : Context {
 public:
  explicit ShufflingWorker(WorkerId slot) {
    job_.placement = {1, slot, 2};
    batch_.emplace(job_);
    batch_->inputs.begin(sample_entry(1).progress, {}, false);
    if (slot == 0) batch_->changed = {0};
    thread = first_local_thread = slot;
    threads = 2;
  }

  /// A step's number, and then the parcel of slot 0 for slot 1.
  Inputs parcels() {
    Exchanger(*this, *job_.plan).send_samples();
    return {'\0' + batch_->pack(0).at(1), '\1' + batch_->pack(1).at(1)};
  }

  void receive(std::string_view bytes) {
    ByteReader in(bytes);
    const std::size_t step = in.byte() % 2;
    try {
      batch_->unpack(step, {std::string(in.rest()), ""});
    } catch (const std::out_of_range&) {
      // That is how it checks a partition's id. Its caller then stops the job.
      throw Error("a parcel names no partition");
    }
    Exchanger(*this, *job_.plan).take_all();
  }

 private:
  struct Exchanger final : Shuffling {
    Exchanger(Context& context, const Plan& plan) : Shuffling({context, plan, 1}) {}
    void push(std::size_t /*port*/, Chunk /*chunk*/) override {}

    void send_samples() {
      samples::Sampler sampler;
      const Meta later{.offset = 7, .partition = 0};
      const Meta earlier{.offset = 3, .partition = 0};
      for (const Meta* meta : {&later, &earlier, static_cast<const Meta*>(nullptr)}) {
        send_to(1, hashed("key"), meta, 0, encoded(sampler.make<samples::Order>()));
      }
    }

    void take_all() {
      for (const Arrival order : {Arrival::as_sent, Arrival::by_origin, Arrival::by_shard}) {
        receive(order, [&](std::span<const Message> messages) {
          for (const Message& message : messages) {
            insist(message.key.shard < context().shards, "a message has a shard");
            insist(message.port < node().inputs.size(), "a message has a port");
            touch(message.key.key);
            decoded<samples::Order>(message.payload);
          }
        });
      }
    }
  };

  static std::shared_ptr<const Plan> plan() {
    return std::make_shared<Plan>(
        Plan{.nodes = {{}, {.inputs = {{0}}, .shuffles = true, .stage = 1}}, .sources = {{"in"}}});
  }

  std::span<Buffer> outgoing(std::size_t node) override {
    return std::span(batch_->shuffled.front()).subspan(node * threads, threads);
  }
  std::string_view incoming(std::size_t node, std::size_t from) override {
    return batch_->incoming(node, from, thread);
  }

  [[noreturn]] static void unused() { throw std::logic_error("a shuffle does not call this"); }
  void poll() override { unused(); }
  void threw(std::size_t, const Meta&) override { unused(); }

  BoundJob job_{plan(), {}};
  std::optional<SharedBatch> batch_;
};

void read_tuple(std::string_view bytes) {
  insist_on_round_trip(bytes, [](std::string_view given) {
    ByteReader in(given);
    std::string again;
    storm::put_values(storm::read_values(in), again);
    return again;
  });
}

Inputs tuple_seeds() {
  std::string bytes;
  storm::put_values(
      storm::Value::parse(R"([null,true,-1,18446744073709551615,0.5,"a",[[1]],{"b":{}}])")
          .as_list(),
      bytes);
  return {bytes};
}

/// No read waits for a later view than this.
constexpr TxId kLastTxid = ~TxId{0};
constexpr Placement kOnlySlot{1, 0, 1};

/// Every shard of every state has the one row "key".
class OneRowView final : public View {
 public:
  TxId txid() const override { return kLastTxid; }
  const Catalog& catalog() const override {
    static const Catalog sample = sample_catalog();
    return sample;
  }
  void get(StateId state, std::span<const KeyRef> keys,
           const std::function<void(std::size_t, const StoredRow&)>& found) const override {
    for (std::size_t at = 0; at < keys.size(); ++at) {
      check_place(state, keys[at].shard);
      if (keys[at].key == kRow.key) found(at, kRow);
    }
  }
  std::unique_ptr<RowCursor> scan(StateId state, Shard shard, std::string_view /*from*/,
                                  std::string_view /*to*/) const override {
    check_place(state, shard);
    return std::make_unique<Cursor>();
  }
  DuePlace due_keys(StateId, Shard, const DuePlace&, std::size_t,
                    std::vector<std::string>&) const override {
    return {};
  }
  bool is_empty(StateId /*state*/) const override { return false; }

 private:
  static constexpr StoredRow kRow{"key", "value"};

  struct Cursor final : RowCursor {
    const StoredRow* next() override { return std::exchange(left, nullptr); }
    const StoredRow* left = &kRow;
  };

  void check_place(StateId state, Shard shard) const {
    insist(state < catalog().states.size() && shard < catalog().shards, "a read names a place");
  }
};

std::string answer_view_read(std::string_view request) {
  KeptViews views;
  views.add(kOnlySlot, std::make_shared<OneRowView>());
  views.set_output([](TxId /*through*/) { return "output"; });
  return views.read(request);
}

/// A worker that gives one reply to whatever it is asked, a few times.
class RepeatingWorker final : public Network {
 public:
  explicit RepeatingWorker(std::string_view reply) : reply_(reply) {}

  std::string address() const override { return "asker"; }
  void serve(const std::string& /*job*/, Peer& /*peer*/) override {}
  void stop() override {}
  std::unique_ptr<Peer> connect(const std::string&, const std::string&) override {
    return std::make_unique<Link>(reply_);
  }

 private:
  struct Link final : Peer {
    explicit Link(std::string_view given) : reply(given) {}
    void deliver(std::string /*message*/) override {}
    std::optional<ShuffleChunk> pull(const ShufflePull& /*request*/) override { return {}; }
    std::string read(const std::string& /*request*/) override {
      if (++reads > 4) throw Retry("it has left");
      return std::string(reply);
    }
    std::string_view reply;
    int reads = 0;
  };

  std::string_view reply_;
};

/// The kind of read, and then the reply to it.
void read_view_reply(std::string_view bytes) {
  ByteReader in(bytes);
  const auto kind = read_value<ViewRead::Kind>(in);
  RepeatingWorker worker(in.rest());
  KeptViews own;
  const ClusterView view(std::make_shared<ReadLinks>(worker, own, Catalog{.shards = 2}),
                         {.seats = {{1, "worker"}}});
  if (kind == ViewRead::Kind::get) {
    const std::vector<KeyRef> keys{{"other", 0}, {"key", 1}};
    view.get(0, keys, [&](std::size_t index, const StoredRow& row) {
      insist(index < keys.size() && row.key == keys[index].key, "a row is one that was asked for");
    });
  } else if (kind == ViewRead::Kind::scan) {
    const auto cursor = view.scan(0, 1, "", "");
    while (const StoredRow* row = cursor->next()) touch(row->value);
  } else {
    view.undelivered(0);
  }
}

std::string view_read(ViewRead::Kind kind) {
  return encoded(ViewRead{.kind = kind,
                          .placement = kOnlySlot,
                          .txid = kLastTxid,
                          .keys = {{0, "other"}, {1, "key"}},
                          .limit = 5,
                          .lease = Duration(1000)});
}

Inputs view_read_seeds() {
  using enum ViewRead::Kind;
  return {view_read(get), view_read(scan), view_read(hold), view_read(output)};
}

Inputs view_reply_seeds() {
  Inputs seeds;
  for (const auto kind : {ViewRead::Kind::get, ViewRead::Kind::scan, ViewRead::Kind::output}) {
    seeds.push_back(encoded(kind) + answer_view_read(view_read(kind)));
  }
  return seeds;
}

}  // namespace

std::vector<Target> peer_targets() {
  return {{"letters", read_peer_letter, letter_seeds},
          {"shuffle", [](std::string_view bytes) { ShufflingWorker(1).receive(bytes); },
           [] { return ShufflingWorker(0).parcels(); }},
          {"tuples", read_tuple, tuple_seeds},
          {"view-reads", [](std::string_view bytes) { answer_view_read(bytes); }, view_read_seeds},
          {"view-replies", read_view_reply, view_reply_seeds}};
}

}  // namespace tine::fuzz
