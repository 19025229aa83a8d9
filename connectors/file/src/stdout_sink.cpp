#include <cstdio>

#include "open_file.hpp"
#include "output_lines.hpp"
#include "tine/detail/file.hpp"

namespace tine::detail {
namespace {

class StdoutSink final : public Sink {
 public:
  explicit StdoutSink(SinkOptions options) : options_(std::move(options)) {}

  bool takes_line_breaks() const override { return false; }

  std::optional<TxId> open() override { return std::nullopt; }

  void write(std::span<const OutputBatch* const> batches) override {
    // One fwrite holds the stream's lock throughout, so two sinks never share a line.
    write_lines(batches, options_, [](std::string_view lines) {
      if (std::fwrite(lines.data(), 1, lines.size(), stdout) != lines.size() ||
          std::fflush(stdout) != 0) {
        throw_file_error("write to", "standard output");
      }
    });
  }

 private:
  SinkOptions options_;
};

}  // namespace

std::unique_ptr<Sink> make_stdout_sink(const SinkOptions& options) {
  return std::make_unique<StdoutSink>(options);
}

}  // namespace tine::detail
