#pragma once

#include <string>

#include "tine/detail/messages.hpp"

namespace tine::detail {

/// The text of the exception being handled, cut at 16 KiB.
std::string current_cause();

/// The exception being handled, as a failure that stops the job.
Failure current_fatal_failure();

/// Throws it as an ErrorWithRemedy or an Error.
[[noreturn]] void throw_failure(const Failure& failure);

/// Throws a failure of source or sink `name` that --accept-loss gets past.
[[noreturn]] void throw_loss(std::string_view kind, const std::string& name,
                             std::string_view cause);

/// Throws that a first run would repeat the output of the job whose cursor is at `place`.
[[noreturn]] void throw_earlier_job(const std::string& sink, const std::string& place);

/// Throws the exception being handled as an Error that names the sink.
[[noreturn]] void blame_sink(const std::string& sink);

/// Throws that the job no longer has a sink for which that txid's output may still be waiting.
[[noreturn]] void throw_undelivered(const std::string& sink, TxId txid);

/// Calls a source, and names it in what it throws.
template <class Action>
auto ask_source(const std::string& name, Action action) {
  try {
    return action();
  } catch (const InputLost& lost) {
    throw_loss("source", name, lost.what());
  } catch (...) {
    throw Error("source \"" + name + "\": " + current_cause());
  }
}

}  // namespace tine::detail
