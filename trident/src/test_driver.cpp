#include "tine/test_driver.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "memory_connectors.hpp"
#include "tine/detail/engine.hpp"
#include "tine/detail/function_call.hpp"
#include "tine/detail/queries.hpp"
#include "tine/detail/whole_rows.hpp"

namespace tine {

using detail::EngineOptions;

class TestDriver::Impl {
 public:
  Impl(const std::function<void(Topology&)>& build, const TestOptions& given,
       std::function<void(EngineOptions&)> adjust)
      : plan(detail::build_plan("test", build, given.params)),
        params(given.params),
        threads(given.threads),
        clock(given.clock),
        adjust_(std::move(adjust)) {
    for (const detail::PlanSource& source : plan->sources) topics[source.name];
    for (const auto& [name, count] : given.partitions) {
      topic(name).partitions.resize(static_cast<std::size_t>(std::max(count, 1)));
    }
    if (given.dead_letters) {
      options_.on_error = detail::OnError::dead_letter;
      options_.dead_letters = memory_sink(dead_letters);
    }
    options_.whole_batches = true;
    options_.batch_timeout = std::chrono::hours(24);  // Someone may be in a debugger.
    options_.clock = [this] { return clock; };
    options_.on_step = [this](detail::Step step, TxId /*txid*/) {
      if (step == detail::Step::processed && std::exchange(fail_next, false)) {
        throw Retry("the test asked for it");
      }
    };
    std::string directory = std::filesystem::temp_directory_path() / "tine-driver-XXXXXX";
    if (mkdtemp(directory.data()) == nullptr) throw Error("cannot create " + directory);
    options_.data = directory;
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    engine.reset();
    std::error_code ignored;
    std::filesystem::remove_all(options_.data, ignored);
  }

  void start(const std::function<void(EngineOptions&)>& once = {}) {
    engine.reset();
    EngineOptions options = options_;
    options.threads = threads;
    for (const detail::PlanSource& source : plan->sources) {
      if (source.factory) continue;
      detail::MemoryTopic& records = topics[source.name];
      if (records.partitions.empty()) records.partitions.resize(1);
      options.sources[source.name] = memory_source(records);
      options.registries[source.name] = registry;
    }
    for (const detail::PlanSink& sink : plan->sinks) {
      if (!sink.factory) options.sinks[sink.name] = memory_sink(outputs[sink.name]);
      sink.connect({.registry = registry, .topic = sink.name});
    }
    if (once) once(options);
    if (adjust_) adjust_(options);
    engine.emplace(plan, std::move(options));
  }

  detail::Engine& running() {
    if (!engine) throw Error("the job failed to start; call restart");
    return *engine;
  }

  detail::MemoryTopic& topic(const std::string& source) {
    const auto found = topics.find(source);
    if (found != topics.end()) return found->second;
    throw Error(fmt::format("the job has no source \"{}\"; its sources are: {}", source,
                            names_of(plan->sources)));
  }

  std::shared_ptr<const detail::Plan> plan;
  std::map<std::string, std::string> params;
  std::size_t threads;
  Time clock;
  bool fail_next = false;
  int upgrades = 0;
  std::map<std::string, detail::MemoryTopic> topics;
  std::map<std::string, detail::MemoryOutput> outputs;
  std::shared_ptr<detail::SchemaRegistry> registry = detail::memory_registry();
  detail::MemoryOutput dead_letters;
  std::optional<detail::Engine> engine;

 private:
  EngineOptions options_;
  std::function<void(EngineOptions&)> adjust_;
};

TestDriver::TestDriver(const std::function<void(Topology&)>& build, const TestOptions& options,
                       std::function<void(EngineOptions&)> adjust)
    : impl_(std::make_unique<Impl>(build, options, std::move(adjust))) {
  impl_->start();
}

TestDriver::~TestDriver() = default;

std::shared_ptr<detail::SchemaRegistry> TestDriver::registry() const { return impl_->registry; }

void TestDriver::append(const std::string& source, std::int32_t partition,
                        Record<std::string> record) {
  auto& partitions = impl_->topic(source).partitions;
  if (partition < 0 || partition >= std::ssize(partitions)) {
    throw Error(fmt::format("source \"{}\" has no partition {}; set TestOptions::partitions",
                            source, partition));
  }
  partitions[static_cast<std::size_t>(partition)].push_back(std::move(record));
}

void TestDriver::commit() { impl_->running().settle(); }

void TestDriver::fail_next_batch() { impl_->fail_next = true; }

void TestDriver::advance_watermark(const std::string& source, Time to) {
  impl_->topic(source);
  commit();
  impl_->start([&](EngineOptions& options) { options.watermarks[source] = to; });
  commit();
}

void TestDriver::advance_clock(Duration by) {
  commit();
  impl_->clock += by;
  commit();
}

void TestDriver::close_windows() {
  commit();
  impl_->start(
      [](EngineOptions& options) { options.until_caught_up = options.close_windows = true; });
  impl_->running().run();
  restart();
}

void TestDriver::restart() { impl_->start(); }

void TestDriver::restart(std::size_t threads) {
  impl_->threads = threads;
  restart();
}

void TestDriver::upgrade(const std::function<void(Topology&)>& build,
                         const std::vector<std::string>& drop_states,
                         const std::vector<std::string>& fills) {
  const auto before = std::exchange(impl_->plan, detail::build_plan("test", build, impl_->params));
  try {
    // Each upgrade is a new command, whose flags have not had their turn.
    const std::string turn = fmt::format("@{}", ++impl_->upgrades);
    impl_->start([&](EngineOptions& options) {
      for (const std::string& name : drop_states) options.drop_states.push_back(name + turn);
      options.fills = fills;
    });
    commit();
  } catch (...) {
    impl_->plan = before;
    throw;
  }
}

void TestDriver::read_rows(
    const std::string& name, const detail::Schema& key, const detail::Schema& value,
    const std::function<void(std::string_view, std::string_view)>& visit) const {
  const auto view = impl_->running().latest().get().view;
  const detail::StateId state = view->catalog().state(name);
  const detail::StateSpec& spec = view->catalog().states[state];
  if (spec.internal) throw Error(fmt::format("state \"{}\" is its operator's own", name));
  if (to_string(key) != to_string(spec.key) || to_string(value) != to_string(spec.value)) {
    throw Error(fmt::format("state \"{}\" maps {} to {}, not {} to {}", name, to_string(spec.key),
                            to_string(spec.value), to_string(key), to_string(value)));
  }
  const auto rows = scan_all(*view, state);
  detail::WholeRows whole(*view, view->catalog().states, state);
  while (const detail::StoredRow* row = rows->next()) visit(row->key, whole.value_of(*row));
}

std::vector<Record<std::string>> TestDriver::sink_records(const std::string& name) const {
  const auto found = impl_->outputs.find(name);
  if (found == impl_->outputs.end()) {
    throw Error(fmt::format("the job has no sink \"{}\"; its sinks are: {}", name,
                            names_of(impl_->plan->sinks)));
  }
  const std::lock_guard lock(found->second.mutex);
  return found->second.records;
}

std::vector<std::string> TestDriver::call_rows(const std::string& function,
                                               const std::string& arguments) const {
  return call_function(*impl_->plan, function, arguments, impl_->running().latest().get().view,
                       {std::chrono::steady_clock::time_point::max(), ~std::size_t{0}});
}

std::vector<std::string> TestDriver::select_rows(const std::string& query) const {
  return detail::Queries(impl_->running().latest(), impl_->plan).sql(query, {}).rows;
}

std::vector<std::string> TestDriver::dead_letters() const {
  const std::lock_guard lock(impl_->dead_letters.mutex);
  std::vector<std::string> letters;
  letters.reserve(impl_->dead_letters.records.size());
  for (const Record<std::string>& record : impl_->dead_letters.records) {
    letters.push_back(record.value.value_or(""));
  }
  return letters;
}

std::uint64_t TestDriver::counter(const std::string& name) const {
  if (name != "records" && name != "late" && name != "rejected" && name != "tombstones") {
    throw Error(
        fmt::format("\"{}\" is no counter; they are records, late, rejected and tombstones", name));
  }
  const auto progress = impl_->running().latest().get().progress;
  const auto found = progress->counters.find(name);
  return found == progress->counters.end() ? 0 : found->second;
}

TxId TestDriver::txid() const { return impl_->running().latest().get().view->txid(); }

}  // namespace tine
