#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tine/sink.hpp"
#include "tine/source.hpp"

namespace tine {

class Topology;

/// A job's own sources and sinks, by the scheme of their addresses: "redis" for redis://HOST. Each
/// function is given the whole address. A scheme here replaces a built-in one of the same name.
struct Connectors {
  template <class Made, class Options>
  using Schemes = std::map<std::string, std::function<std::unique_ptr<Made>(
                                            const std::string& address, const Options& options)>>;

  Schemes<Source, SourceOptions> sources;
  Schemes<Sink, SinkOptions> sinks;
};

/// A job's `main`: reads the command line, builds the topology, and runs, checks or prints it.
/// Returns the exit code: 0 once it is done or told to stop, 1 after a failure, 2 for a mistake in
/// the command. While it runs, it handles SIGTERM and SIGINT, and ignores SIGPIPE and SIGXFSZ.
int run(std::string name, std::function<void(Topology&)> build, int argc, char** argv,
        Connectors connectors = {});

}  // namespace tine
