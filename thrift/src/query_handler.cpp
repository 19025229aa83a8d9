#include "query_handler.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <optional>

#include "Node.h"
#include "tine/detail/client_watch.hpp"
#include "tine/detail/query_server.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/error.hpp"
#include "wire_copy.hpp"

namespace tine::detail {
namespace {

using Options = wire::Options;

std::uint32_t count_of(std::int32_t number) { return wire_copy<std::uint32_t>(number); }

ReadOptions from_wire(const Options& options) {
  if (options.timeout_ms <= 0 || options.timeout_ms > kMaxQueryTimeout.count()) {
    throw Error("the timeout must be from 1 ms to an hour");
  }
  if (options.seen < 0) throw Error("a txid cannot be negative");
  return {static_cast<TxId>(options.seen), options.after, Duration(options.timeout_ms)};
}

JobCall call_of(const Options& options) { return {options.job, from_wire(options).timeout}; }

class JobHandler : public virtual wire::JobIf {
 public:
  using Finder = std::function<std::shared_ptr<QueryService>(const std::string& job)>;

  JobHandler(Finder find, const Credentials& credentials)
      : find_(std::move(find)), credentials_(credentials) {}

  void get(wire::Reply& reply, const std::string& state, const std::vector<std::string>& keys,
           const Options& options) override {
    answer(reply, options, Permission::read,
           [&](auto& job, const auto& read) { return job.get(state, keys, read); });
  }

  void scan(wire::Reply& reply, const std::string& state, const wire::ScanRange& range,
            const Options& options) override {
    answer(reply, options, Permission::read, [&](auto& job, const auto& read) {
      return job.scan(
          state, {range.prefix, range.from_key, range.to_key, range.page, count_of(range.limit)},
          read);
    });
  }

  void top(wire::Reply& reply, const std::string& state, std::int32_t count,
           const std::string& field, const Options& options) override {
    answer(reply, options, Permission::read, [&](auto& job, const auto& read) {
      return job.top(state, count_of(count), field, read);
    });
  }

  void call(wire::Reply& reply, const std::string& name, const std::string& arguments,
            std::int32_t row_limit, const Options& options) override {
    answer(reply, options, Permission::read, [&](auto& job, const auto& read) {
      return job.call(name, arguments, count_of(row_limit), read);
    });
  }

  void sql(wire::Reply& reply, const std::string& select, const Options& options) override {
    answer(reply, options, Permission::read,
           [&](auto& job, const auto& read) { return job.sql(select, read); });
  }

  void describe(wire::Reply& reply, const Options& options) override {
    answer(reply, options, Permission::read,
           [](auto& job, const auto& read) { return job.describe(read); });
  }

  void status(wire::Reply& reply, const Options& options) override {
    answer(reply, options, Permission::read,
           [](auto& job, const auto& read) { return job.status(read); });
  }

  void savepoint(wire::Reply& reply, const std::string& directory,
                 const Options& options) override {
    answer(reply, options, Permission::control, [&](auto& job, const auto& read) {
      if (!(directory.starts_with('/') || directory.starts_with("s3://")) ||
          directory.find('\0') != std::string::npos) {
        throw Error("a savepoint's directory must be an absolute path, or s3://BUCKET/PREFIX");
      }
      return job.savepoint(directory, read);
    });
  }

  void deactivate(wire::Reply& reply, const Options& options) override {
    answer(reply, options, Permission::control,
           [](auto& job, const auto& read) { return job.set_active(false, read); });
  }

  void activate(wire::Reply& reply, const Options& options) override {
    answer(reply, options, Permission::control,
           [](auto& job, const auto& read) { return job.set_active(true, read); });
  }

  void rescale(wire::Reply& reply, std::int32_t workers, const Options& options) override {
    answer(reply, options, Permission::control, [&](auto& job, const auto& read) {
      if (workers < 1) throw Error("a cluster needs at least one worker");
      return job.rescale(count_of(workers), read);
    });
  }

 protected:
  /// Acts if the caller's token allows it, and turns any failure into a refusal.
  void guard(const Options& options, Permission needed, const std::function<void()>& act) const {
    try {
      const Permission granted =
          credentials_.configured() ? credentials_.grant(options.token) : Permission::control;
      if (granted == Permission::none) {
        throw Error(options.token.empty() ? "this port needs a token; give --token-file FILE"
                                          : "the token is wrong; give the server's --token-file");
      }
      if (granted < needed) throw Error("the token is read-only, and this call needs control");
      // A change goes on without its client.
      std::optional<ClientWatch> unwatched;
      if (needed == Permission::control) unwatched.emplace();
      act();
    } catch (const std::exception& error) {
      wire::Refused refused;
      // It may quote the caller's bytes, and other languages decode a Thrift string.
      refused.message = boost::locale::conv::utf_to_utf<char>(error.what());
      refused.reason = static_cast<wire::Reason::type>(reason_of(error));
      throw wire::Refused(refused);
    }
  }

 private:
  template <class Ask>
  void answer(wire::Reply& out, const Options& options, Permission needed, Ask ask) {
    guard(options, needed, [&] {
      QueryReply reply = ask(*find_(options.job), from_wire(options));
      out.txid = static_cast<std::int64_t>(reply.txid);
      out.rows = std::move(reply.rows);
      out.next_page = std::move(reply.next_page);
      out.columns = std::move(reply.columns);
    });
  }

  Finder find_;
  const Credentials& credentials_;
};

class NodeHandler final : public JobHandler, public virtual wire::NodeIf {
 public:
  NodeHandler(NodeService& node, const Credentials& credentials)
      : JobHandler([&node](const std::string& name) { return node.job(name); }, credentials),
        node_(node) {}

  std::int64_t upload(const std::string& sha256, std::int64_t size, std::int64_t offset,
                      const std::string& chunk, const Options& options) override {
    std::int64_t stored = 0;
    relay(stored, options, Permission::control, [&](const JobCall& call) {
      return node_.upload(sha256, wire_copy<std::uint64_t>(size), wire_copy<std::uint64_t>(offset),
                          chunk, call.timeout);
    });
    return stored;
  }

  void submit(wire::JobInfo& reply, const wire::Bundle& bundle, std::int32_t workers,
              std::int32_t standbys, const Options& options) override {
    relay(reply, options, Permission::control, [&](const JobCall& call) {
      return node_.submit(wire_copy<Bundle>(bundle), count_of(workers), count_of(standbys), call);
    });
  }

  void upgrade(wire::JobInfo& reply, const wire::Bundle& bundle, bool keep_arguments,
               const Options& options) override {
    relay(reply, options, Permission::control, [&](const JobCall& call) {
      return node_.upgrade(wire_copy<Bundle>(bundle), keep_arguments, call);
    });
  }

  void rebalance(wire::JobInfo& reply, std::int32_t workers, const Options& options) override {
    relay(reply, options, Permission::control,
          [&](const JobCall& call) { return node_.rebalance(count_of(workers), call); });
  }

  void delete_job(const Options& options) override {
    guard(options, Permission::control, [&] { node_.delete_job(call_of(options)); });
  }

  void kill(const Options& options) override {
    guard(options, Permission::control, [&] { node_.kill(call_of(options)); });
  }

  void list_jobs(wire::Listing& reply, const Options& options) override {
    relay(reply, options, Permission::read,
          [&](const JobCall& call) { return node_.list_jobs(call.timeout); });
  }

  void describe_job(wire::JobInfo& reply, const Options& options) override {
    relay(reply, options, Permission::read,
          [&](const JobCall& call) { return node_.describe_job(call); });
  }

  void logs(std::vector<wire::LogTail>& reply, std::int32_t process, std::int32_t lines,
            const Options& options) override {
    relay(reply, options, Permission::read, [&](const JobCall& call) {
      return node_.logs(count_of(process), count_of(lines), call);
    });
  }

 private:
  template <class Reply, class Ask>
  void relay(Reply& reply, const Options& options, Permission needed, Ask ask) {
    guard(options, needed, [&] { reply = wire_copy<Reply>(ask(call_of(options))); });
  }

  NodeService& node_;
};

}  // namespace

std::unique_ptr<apache::thrift::TProcessor> make_processor(QueryService& service,
                                                           const Credentials& credentials) {
  const auto only = [&service](const std::string& name) {
    if (!name.empty())
      throw Error("this is a job's own port, not a node's; leave out the job's name");
    return std::shared_ptr<QueryService>(&service, [](QueryService*) {});
  };
  return std::make_unique<wire::JobProcessor>(std::make_shared<JobHandler>(only, credentials));
}

std::unique_ptr<apache::thrift::TProcessor> make_processor(NodeService& service,
                                                           const Credentials& credentials) {
  return std::make_unique<wire::NodeProcessor>(std::make_shared<NodeHandler>(service, credentials));
}

}  // namespace tine::detail
