#pragma once

#include <tine/tine.hpp>

/// The address held:, which takes nothing, so that output stays in the outbox.
class HeldSink final : public tine::Sink {
 public:
  std::optional<tine::TxId> open() override { return std::nullopt; }
  void write(std::span<const tine::OutputBatch* const> /*batches*/) override {
    throw tine::Retry("it is held");
  }
};

inline tine::Connectors with_held_sink() {
  tine::Connectors connectors;
  connectors.sinks["held"] = [](const std::string& /*address*/, const tine::SinkOptions&) {
    return std::make_unique<HeldSink>();
  };
  return connectors;
}
