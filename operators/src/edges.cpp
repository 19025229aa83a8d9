// Where values come from bytes and go back to them.
#include "tine/detail/kernels.hpp"
#include "tine/detail/operator.hpp"

namespace tine::detail {
namespace {

class SourceKernel final : public Operator {
 public:
  SourceKernel(const OperatorSetup& setup, const Own<SourceFormatting>& format, bool whole_records)
      : Operator(setup), format_(format), whole_records_(whole_records) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    const SourceChunk& read = chunk.items<SourceChunk>().front().value;
    metas_.resize(read.records.size());
    records_.clear();
    Meta* meta = metas_.data();
    for (const RawRecord& record : read.records) {
      if (!whole_records_ && !record.value) {
        ++context().tombstones;
        continue;
      }
      *meta = {
          .watermark = record.unread_from, .offset = record.offset, .partition = read.partition};
      records_.push_back({meta++, &record});
    }
    const Partition& from = context().partition(read.partition).partition;
    walk(
        {records_.data(), records_.size()}, [&](Walk& walk) { format_->decode(walk, from, out_); },
        [&](std::size_t at) { context().reject(node_id(), read.partition, *records_[at].value); });
    out_.flush();
  }

 private:
  Own<SourceFormatting> format_;
  bool whole_records_;
  std::vector<Meta> metas_;
  std::vector<Item<const RawRecord*>> records_;
  Output out_{*this, format_->output()};
};

class SinkKernel final : public Operator {
 public:
  SinkKernel(const OperatorSetup& setup, std::size_t sink, const Own<Encoding>& format)
      : Operator(setup), outbox_(setup.context.outbox(sink)), format_(format) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    walk(chunk, [&](Walk& walk) { format_->encode(walk, outbox_, context()); });
  }

 private:
  OutboxWriter& outbox_;
  Own<Encoding> format_;
};

class Request final : public Operator {
 public:
  using Operator::Operator;
  void push(std::size_t /*port*/, Chunk chunk) override { emit(0, chunk); }
};

}  // namespace

PlanPoint add_source(Plan& plan, const Label& label, const Own<SourceFormatting>& format,
                     bool whole_records) {
  const auto configure = [=](SourceOptions& options) {
    options.headers |= whole_records;
    format->configure(options);
  };
  const std::size_t index = plan.add_source(
      {.name = std::string(label.name), .configure = configure},
      {.name = label.text(), .id = label.id(), .make = maker<SourceKernel>(format, whole_records)});
  return {&plan, {plan.sources[index].node}};
}

void preload_last_source(Plan& plan) { plan.sources.back().preload = true; }

void add_sink(const PlanPoint& input, const Label& label, const Own<Encoding>& format) {
  input.plan->refuse_in_function(input.outlet, "a sink");
  const std::size_t index = input.plan->add_sink({std::string(label.name)});
  const PlanPoint writer = input.then(label, {.make = maker<SinkKernel>(index, format)});
  input.plan->sinks[index].node = writer.outlet.node;
  input.plan->sinks[index].connect = [format](const SinkBinding& to) { format->connect(to); };
  format->list_fields(input.plan->sinks[index]);
}

void add_sink_field(PlanSink& sink, const SinkField& field) { sink.fields.push_back(field); }

bool reads_topic(Context& context, std::string_view topic) { return context.reads_topic(topic); }

void bind_last_sink(Plan& plan, SinkFactory factory) {
  plan.sinks.back().factory = std::move(factory);
}

PlanPoint add_function(Plan& plan, const Label& label) {
  const std::size_t index =
      plan.add_function(std::string(label.name), {.name = label.id(), .make = maker<Request>()});
  return {&plan, {plan.functions[index].request}};
}

void note_as_reply(const PlanPoint& point, void (*write_json)(const void*, std::string&)) {
  if (!point.node().function) return;
  PlanFunction& function = point.plan->functions[*point.node().function];
  function.result = point.outlet;
  function.write_json = write_json;
}

}  // namespace tine::detail
