#include "tine/detail/node_client.hpp"

#include "Node.h"
#include "caller.hpp"
#include "wire_copy.hpp"

namespace tine::detail {
namespace {

using enum Caller::Kind;

class NodeClient final : public NodeService {
 public:
  NodeClient(Endpoint address, Tls tls, std::string token)
      : address_(std::move(address)), tls_(std::move(tls)), token_(std::move(token)) {}

  std::shared_ptr<QueryService> job(const std::string& name) override {
    return std::make_shared<QueryClient>(address_, tls_, token_, name);
  }

  std::uint64_t upload(const std::string& sha256, std::uint64_t size, std::uint64_t offset,
                       const std::string& chunk, Duration timeout) override {
    return ask<std::uint64_t, std::int64_t>(
        {"", timeout}, repeatable, [&](auto& node, auto& reply, const auto& sent) {
          reply = node.upload(sha256, wire_copy<std::int64_t>(size),
                              wire_copy<std::int64_t>(offset), chunk, sent);
        });
  }

  JobInfo submit(const Bundle& bundle, std::uint32_t workers, std::uint32_t standbys,
                 const JobCall& call) override {
    return ask(call, undoable, [&](auto& node, auto& reply, const auto& sent) {
      node.submit(reply, wire_copy<wire::Bundle>(bundle), to_wire(workers), to_wire(standbys),
                  sent);
    });
  }

  JobInfo upgrade(const Bundle& bundle, bool keep_arguments, const JobCall& call) override {
    return ask(call, undoable, [&](auto& node, auto& reply, const auto& sent) {
      node.upgrade(reply, wire_copy<wire::Bundle>(bundle), keep_arguments, sent);
    });
  }

  JobInfo rebalance(std::uint32_t workers, const JobCall& call) override {
    return ask(call, undoable, [&](auto& node, auto& reply, const auto& sent) {
      node.rebalance(reply, to_wire(workers), sent);
    });
  }

  void delete_job(const JobCall& call) override {
    ask(call, undoable,
        [](auto& node, auto& /*reply*/, const auto& sent) { node.delete_job(sent); });
  }

  void kill(const JobCall& call) override {
    ask(call, undoable, [](auto& node, auto& /*reply*/, const auto& sent) { node.kill(sent); });
  }

  Listing list_jobs(Duration timeout) override {
    return ask<Listing, wire::Listing>(
        {"", timeout}, repeatable,
        [](auto& node, auto& reply, const auto& sent) { node.list_jobs(reply, sent); });
  }

  JobInfo describe_job(const JobCall& call) override {
    return ask(call, repeatable,
               [](auto& node, auto& reply, const auto& sent) { node.describe_job(reply, sent); });
  }

  std::vector<LogTail> logs(std::uint32_t process, std::uint32_t lines,
                            const JobCall& call) override {
    return ask<std::vector<LogTail>, std::vector<wire::LogTail>>(
        call, repeatable, [&](auto& node, auto& reply, const auto& sent) {
          node.logs(reply, to_wire(process), to_wire(lines), sent);
        });
  }

 private:
  /// `send(client, reply, options)` makes the call.
  template <class Result = JobInfo, class Reply = wire::JobInfo, class Send>
  Result ask(const JobCall& call, Caller::Kind kind, Send send) {
    Reply reply{};
    caller_.call(call.job, {.timeout = call.timeout}, kind,
                 [&](const Caller::Protocol& protocol, const wire::Options& sent) {
                   wire::NodeClient node(protocol);
                   send(node, reply, sent);
                 });
    return wire_copy<Result>(reply);
  }

  const Endpoint address_;
  const Tls tls_;
  const std::string token_;
  Caller caller_{address_, tls_, token_};
};

}  // namespace

std::unique_ptr<NodeService> node_client(Endpoint address, Tls tls, std::string token) {
  return std::make_unique<NodeClient>(std::move(address), std::move(tls), std::move(token));
}

}  // namespace tine::detail
