#include "tine/detail/change_kernels.hpp"
#include "tine/detail/operator.hpp"

namespace tine::detail {
namespace {

/// Its state has one row, once it has given its own.
class StartKernel final : public Operator {
 public:
  StartKernel(const OperatorSetup& setup, std::size_t state)
      : Operator(setup), rows_(context().rows(state)) {}

  void push(std::size_t /*port*/, Chunk /*chunk*/) override {
    throw std::logic_error("a start has no input");
  }

  void finish() override {
    const Shard shard = shard_of_hash(stable_hash({}), context().shards);
    if (owner_of(shard, context().shards, context().threads) != context().thread) return;
    Row& mark = rows_.load(std::string_view(), shard);
    if (mark.exists()) return;
    rows_.put(mark, {});
    Item<EncodedRow> row{&kNoOrigin, {}};
    emit(0, {&row, 1});
  }

 private:
  RowCache& rows_;
};

}  // namespace

PlanPoint add_start(Plan& plan, const Label& label) {
  const std::size_t state =
      plan.add_state({{.name = std::string(label.name), .kind = "start", .internal = true}});
  return {&plan,
          {plan.add({.name = label.text(),
                     .id = label.id(),
                     .make = maker<StartKernel>(state),
                     .summarises = true})}};
}

}  // namespace tine::detail
