#include "tine/detail/engine.hpp"

#include <future>

#include "job_control.hpp"
#include "restore.hpp"
#include "source_watch.hpp"
#include "startup.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/job_status.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/once_flags.hpp"
#include "tine/detail/queries.hpp"
#include "tine/detail/worker.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long a job that is told to stop, or has failed, waits for its sinks.
constexpr Duration kSinkPatience = 5s;

}  // namespace

/// Drives a coordinator and its one worker on the thread that calls `run`. Other threads only post
/// tasks to it. The ledger is written on the thread that writes the log.
class Engine::Impl final : public WorkerHost {
 public:
  Impl(std::shared_ptr<const Plan> plan, EngineOptions options)
      : job_(std::move(plan), std::move(options)), worker_(job_, *this, work_wanted_, nullptr) {
    Store& store = worker_.store();
    LedgerEntry entry = store.ledger().raise_epoch();
    connect_sources(job_, [this] {
      job_.input.raise();
      if (!work_wanted_.exchange(true)) wake();
    });
    if (job_.options.republish == true && entry.txid > 0 && job_.options.savepoint.empty() &&
        !job_.options.rewind) {
      log_warning(
          "--republish yes is for a first run; remove it, or a lost disk repeats all output");
    }
    // Start positions and accepted losses commit before anything is read.
    const Progress before = entry.progress;
    reconcile_sources(job_, entry);
    CoordinatorOptions settings = coordinator_options(job_.options);
    settings.diversions = ordered_skips(job_.options, entry.progress);
    if (entry.progress != before) store.ledger().decide(entry);

    worker_.watch_checkpoint(store.checkpointed());
    worker_.start(store.log(), entry, store.trimmed());
    coordinator_.emplace(std::move(settings), entry);
    active = !job_.options.inactive;
    coordinator_->pause(!active);
  }

  void run() {
    while (!finished_) turn(true);
    end();
  }

  void settle() {
    tick();
    do {
      turn(false);
    } while (!finished_ && !is_settled());
    if (finished_) end();
  }

  void stop() {
    control_.post([this] {
      coordinator_->stop();
      give_up_on_sinks_ = std::min(give_up_on_sinks_, Clock::now() + kSinkPatience);
    });
  }

  QueryService& queries() { return service_; }
  void save(const SavepointTarget& target) { service_.save(target, without_hurry(target)); }
  void cancel_queries() {
    cancelled_ = true;
    service_.cancel();
  }

  LatestCommit latest;
  std::atomic<std::int64_t> lag = 0;
  std::atomic<bool> active = true;

 private:
  /// Adds to the queries what needs the running job.
  class Service final : public Queries {
   public:
    explicit Service(Impl& engine) : Queries(engine.latest, engine.job_.plan), engine_(engine) {}

    QueryReply status(const ReadOptions& options) override {
      if (!options.after.empty()) describe(options);
      const BoundJob& job = engine_.job_;
      return embedded_status(*job.plan, engine_.latest.get(), job.options.meters.get());
    }

    QueryReply savepoint(const std::string& directory, const ReadOptions& options) override {
      return save({engine_.job_.options.locate(directory).until(
                      [this] { return engine_.cancelled_.load(); })},
                  options);
    }

    QueryReply save(const SavepointTarget& target, const ReadOptions& options) {
      const Patience patience("it", options.timeout, engine_.cancelled_);
      const Committed committed = await(options, patience.deadline(), Purpose::savepoint);
      const auto undelivered = [&](WorkerId /*slot*/) {
        return engine_.worker_.outputs().undelivered(committed.view->txid());
      };
      return take_savepoint(target, committed, 1, undelivered, patience);
    }

    QueryReply set_active(bool wanted, const ReadOptions& options) override {
      const Patience patience("waiting for the batches in flight", options.timeout,
                              engine_.cancelled_);
      if (engine_.active.exchange(wanted) != wanted) log_activity(wanted);
      while (true) {
        std::future<bool> idle = engine_.follow_activity();
        if (wanted) break;
        while (idle.wait_for(10ms) != std::future_status::ready) patience.check();
        if (engine_.active) throw Error("another request has undone it");
        if (idle.get()) break;
        patience.check();
        std::this_thread::sleep_for(10ms);
      }
      return activity_reply(wanted, engine_.latest.get().view->txid());
    }

   private:
    Impl& engine_;
  };

  /// From any thread. It tells whether no batch is then in flight.
  std::future<bool> follow_activity() {
    const auto idle = std::make_shared<std::promise<bool>>();
    std::future<bool> answer = idle->get_future();
    control_.post([this, idle] {
      coordinator_->pause(!active);
      idle->set_value(coordinator_->idle());
    });
    return answer;
  }

  std::unique_ptr<Store> open_store(StoreOptions options) override {
    return std::make_unique<Store>(job_.options.data, wanted_catalog(*job_.plan, job_.options),
                                   std::move(options));
  }
  void wake() override {
    control_.post([] {});
  }
  void send(ToCoordinator message) override {
    coordinator_->on_message(0, std::move(message), Clock::now());
  }
  void revealed(Committed committed) override { latest.set(std::move(committed)); }
  void released(TxId checkpoint) override {
    worker_.post_write([&log = worker_.store().log(), checkpoint] { log.trim(checkpoint); });
  }
  void failed(Failure failure, bool of_sink) override {
    if (!failure_) failure_ = failure;
    if (of_sink) give_up_on_sinks_ = Clock::now();
    if (coordinator_) coordinator_->on_failure(std::move(failure), Clock::now());
  }
  void before_exit() override {
    if (failure_) log_error(failure_->cause);
  }

  bool is_settled() const { return worker_.settled() && coordinator_->settled(); }

  /// Acts on all that has happened, then waits for more.
  void turn(bool ticking) {
    try {
      if (ticking && Clock::now() >= next_tick_) tick();
      while (advance()) {
      }
      lag = worker_.lag();
      if (finished_ || (!ticking && is_settled())) return;
      const Clock::time_point next_turn = ticking ? next_tick_ : Clock::now() + 10ms;
      control_.run(std::min({next_turn, coordinator_->wake_at(), worker_.wake_at()}));
    } catch (...) {
      coordinator_->on_failure(current_fatal_failure(), Clock::now());
    }
  }

  void tick() {
    job_.paused = !active;
    next_tick_ = Clock::now() + kTick;
    work_wanted_ = true;
    sources_.tick(*coordinator_, latest.get());
  }

  /// Returns whether either side had anything to do.
  bool advance() {
    const bool worked = worker_.advance();
    auto commands = coordinator_->advance(Clock::now());
    for (auto& command : commands) std::visit([&](auto& one) { obey(one); }, command);
    return worked || !commands.empty();
  }

  void obey(Coordinator::Broadcast& broadcast) { worker_.on_message(std::move(broadcast.message)); }
  static void obey(const Coordinator::Warn& warning) { log_warning(warning.text); }

  void obey(Coordinator::RaiseEpoch /*raise*/) {
    worker_.post_write([this, &ledger = worker_.store().ledger()] {
      control_.post([this, entry = ledger.raise_epoch()] { coordinator_->on_epoch_raised(entry); });
    });
  }

  void obey(Coordinator::Decide& decide) {
    worker_.post_write([this, &ledger = worker_.store().ledger(), entry = std::move(decide.entry)] {
      ledger.decide(entry);
      worker_.step(Step::decided, entry.txid);
      control_.post([this, epoch = entry.epoch, txid = entry.txid] {
        coordinator_->on_decided(epoch, txid);
      });
    });
  }

  void obey(Coordinator::Finish& finish) {
    finished_ = true;
    if (finish.failure) failure_ = std::move(finish.failure);
  }

  void end() {
    latest.close();
    worker_.halt();
    if (failure_) give_up_on_sinks_ = std::min(give_up_on_sinks_, Clock::now() + kSinkPatience);
    while (!worker_.drained() && Clock::now() < give_up_on_sinks_) {
      control_.run(Clock::now() + kTick);
      worker_.advance();
    }
    if (failure_) throw_failure(with_unspent_flag(*failure_, coordinator_->progress()));
    if (!worker_.drained()) log_warning("a sink is away; its output is kept for the next run");
    sources_.finish(latest.get());
  }

  // Readers go before their sources, and sources before what their `wake` touches.
  TaskQueue control_;
  std::atomic<bool> work_wanted_ = true;
  BoundJob job_;
  SourceWatch sources_{job_};
  std::optional<Coordinator> coordinator_;
  Clock::time_point next_tick_;
  bool finished_ = false;
  std::optional<Failure> failure_;
  Clock::time_point give_up_on_sinks_ = Clock::time_point::max();
  std::atomic<bool> cancelled_ = false;
  Service service_{*this};
  Worker worker_;
};

Engine::Engine(std::shared_ptr<const Plan> plan, EngineOptions options) {
  check_options(*plan, options);
  restore_embedded(plan, options);
  impl_ = std::make_unique<Impl>(std::move(plan), std::move(options));
}

Engine::~Engine() = default;

void Engine::run() { impl_->run(); }
void Engine::settle() { impl_->settle(); }
void Engine::stop() { impl_->stop(); }
const LatestCommit& Engine::latest() const { return impl_->latest; }
std::int64_t Engine::lag() const { return impl_->lag; }
bool Engine::active() const { return impl_->active; }
void Engine::save(const SavepointTarget& target) { impl_->save(target); }
QueryService& Engine::queries() { return impl_->queries(); }
void Engine::cancel_queries() { impl_->cancel_queries(); }

}  // namespace tine::detail
