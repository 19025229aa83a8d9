// A program that follows the first release's user docs, and the headers that they point to. If it
// no longer compiles or passes, a change has broken the API.
#include <netinet/in.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <tine/client.hpp>

#include "sales.hpp"

namespace frozen {

/// What the test shares with the job's source and sink.
struct Outside {
  std::atomic<bool> may_end = false;
  std::atomic<Int> committed = 0;
  std::vector<Text> written;
  std::optional<tine::TxId> cursor;
};

class Lines : public tine::PartitionReader {
 public:
  Lines(const Outside& outside, Int offset) : outside_(outside), offset_(offset) {}

  std::span<const tine::RawRecord> read(std::size_t limit) override {
    if (limit == 0 || lag() == 0) return {};
    record_ = {.key = std::nullopt,
               .value = "the cat the",
               .headers = {&header_, 1},
               .timestamp = second(1),
               .offset = offset_++};
    return {&record_, 1};
  }
  tine::Position position() override { return {.offset = offset_, .token = "token"}; }
  Int lag() override { return 1 - offset_; }
  bool caught_up() override { return outside_.may_end && lag() == 0; }
  Text place(Int offset) override { return "line " + std::to_string(offset); }

 private:
  const Outside& outside_;
  Int offset_;
  const tine::RawHeader header_{.name = "h", .value = "v"};
  tine::RawRecord record_;
};

class OneLine : public tine::Source {
 public:
  OneLine(Outside& outside, const tine::SourceOptions& options) : outside_(outside) {
    EXPECT_EQ(options.job + " " + options.name, "frozen lines");
    EXPECT_TRUE(options.threads == 1 && options.prefetch_bytes > 0 && options.until_caught_up &&
                options.wake);
  }

  std::vector<tine::Partition> partitions() override { return {{.topic = "only", .number = 0}}; }
  tine::Position start(const tine::Partition&, const tine::Start& start) override {
    using enum tine::Start::Kind;
    EXPECT_TRUE(start.kind == earliest && start.kind != latest && start.kind != time &&
                start.kind != group);
    EXPECT_TRUE(start.time == second(0) && start.group.empty());
    return {};
  }
  std::unique_ptr<tine::PartitionReader> open(const tine::Partition&,
                                              const tine::Position& position,
                                              std::size_t) override {
    if (position.offset > 1) throw tine::InputLost("there is only one line");
    return std::make_unique<Lines>(outside_, position.offset);
  }
  tine::Position recover(const tine::Partition&, const tine::Position&) override { return {}; }
  void committed(const std::map<tine::Partition, tine::Position>& positions) override {
    for (const auto& [partition, position] : positions) outside_.committed = position.offset;
  }

 private:
  Outside& outside_;
};

class Listing : public tine::Sink {
 public:
  Listing(Outside& outside, const tine::SinkOptions& options) : outside_(outside) {
    EXPECT_EQ(options.job + " " + options.name, "frozen words");
    EXPECT_TRUE(!options.job_uuid.empty() && options.slot == 0 && options.former_jobs.empty() &&
                options.buffer_bytes > 0 && options.cancelled);
  }

  std::optional<tine::TxId> open() override { return outside_.cursor; }
  std::optional<tine::TxId> peek_cursor() override { return outside_.cursor; }
  void write(std::span<const tine::OutputBatch* const> batches) override {
    for (const tine::OutputBatch* batch : batches) {
      batch->for_each(
          [&](const tine::RawRecord& row) { outside_.written.emplace_back(*row.value); });
      outside_.cursor = batch->txid();
    }
  }
  std::size_t max_record_bytes() const override { return 100; }
  bool takes_line_breaks() const override { return false; }

 private:
  Outside& outside_;
};

Text free_port() {
  const int probe = ::socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(::bind(probe, reinterpret_cast<sockaddr*>(&address), size), 0);
  EXPECT_EQ(::getsockname(probe, reinterpret_cast<sockaddr*>(&address), &size), 0);
  ::close(probe);
  return std::to_string(ntohs(address.sin_port));
}

int run_word_count(Outside& outside, const Text& port) {
  const auto build = [](tine::Topology& topology) {
    const auto words = topology.source("lines", tine::text()).flat_map(tine::split_words);
    words.sink("words", tine::text());
    words.group_by().persistent_aggregate("counts", tine::count());
    topology.drpc("echo");
  };
  tine::Connectors connectors;
  connectors.sources["own"] = [&](const Text&, const tine::SourceOptions& options) {
    return std::make_unique<OneLine>(outside, options);
  };
  connectors.sinks["own"] = [&](const Text&, const tine::SinkOptions& options) {
    return std::make_unique<Listing>(outside, options);
  };
  const Text data = testing::TempDir() + "tine-frozen-" + std::to_string(::getpid());
  std::vector<Text> words{"frozen",
                          "run",
                          "--data",
                          data,
                          "--listen",
                          port,
                          "--threads=1",
                          "--source=lines=own:",
                          "--sink=words=own:",
                          "--until-caught-up"};
  std::vector<char*> argv;
  for (Text& word : words) argv.push_back(word.data());
  const int code =
      tine::run("frozen", build, static_cast<int>(argv.size()), argv.data(), connectors);
  std::filesystem::remove_all(data);
  return code;
}

bool answers(tine::Client& client) {
  try {
    return client.describe().rows.size() == 1;
  } catch (const tine::Error&) {
    return false;
  }
}

void ask(const Text& address) {
  tine::Client client(address, {.job = "", .token_file = {}, .timeout = 60s});
  const tine::Client::After read{"lines:0@0"};
  const tine::Client::Reply got = client.get("counts", {"the", "dog"}, read);
  EXPECT_THAT(got.rows, ElementsAre("2", "null"));
  EXPECT_GT(got.txid, 0U);
  tine::Client::Range range{.prefix = "", .from = "a", .to = "z", .page = "", .limit = 1};
  range.page = client.scan("counts", range, read).next_page;
  const Text the = R"({"key":"the","value":2})";
  EXPECT_THAT(client.scan("counts", range).rows, ElementsAre(the));
  EXPECT_THAT(client.top("counts", 1, "", read).rows, ElementsAre(the));
  tine::Client moved = std::move(client);
  EXPECT_THAT(moved.call("echo", "hi", read).rows, ElementsAre(R"("hi")"));
}

TEST(Frozen, RunsWithItsOwnConnectorsAndAnswersAClient) {
  Outside outside;
  const Text port = free_port();
  auto code = std::async(std::launch::async, run_word_count, std::ref(outside), port);
  tine::Client probe("127.0.0.1:" + port);
  while (!answers(probe) && code.wait_for(10ms) == std::future_status::timeout) continue;
  EXPECT_NO_THROW(ask("127.0.0.1:" + port));
  outside.may_end = true;
  EXPECT_EQ(code.get(), 0);
  EXPECT_THAT(outside.written, ElementsAre("the", "cat", "the"));
  EXPECT_EQ(outside.committed, 1);

  const tine::RowRefused refused(3, 4, "cause");
  EXPECT_TRUE(refused.txid() == 3 && refused.row() == 4);
}

}  // namespace frozen
