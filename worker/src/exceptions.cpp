#include "tine/detail/exceptions.hpp"

#include <fmt/core.h>

#include "tine/detail/error_with_remedy.hpp"

namespace tine::detail {
namespace {

/// Causes travel in messages and in the ledger.
constexpr std::size_t kMaxCauseBytes = std::size_t{16} << 10;

std::string shortened(std::string_view text) {
  if (text.size() <= kMaxCauseBytes) return std::string(text);
  std::size_t end = kMaxCauseBytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // Not inside a UTF-8 character.
  return fmt::format("{}... ({} bytes more)", text.substr(0, end), text.size() - end);
}

}  // namespace

std::string current_cause() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "the process ran out of memory";
  } catch (const std::exception& error) {
    return shortened(error.what());
  } catch (...) {
    return "it threw something that is no std::exception";
  }
}

Failure current_fatal_failure() {
  Failure failure{.kind = Failure::Kind::fatal, .cause = current_cause()};
  try {
    throw;
  } catch (const ErrorWithRemedy& error) {
    failure.remedy = error.remedy();
    failure.flag = error.flag();
    return failure;
  } catch (...) {
    return failure;
  }
}

void throw_failure(const Failure& failure) {
  if (failure.flag.empty()) throw Error(failure.cause);
  throw ErrorWithRemedy(failure.cause, failure.remedy, failure.flag);
}

void throw_earlier_job(const std::string& sink, const std::string& place) {
  throw ErrorWithRemedy(
      fmt::format("sink \"{}\": this is the job's first run, but an earlier job of its name has "
                  "written to the same destination, and its cursor is {}. This run would write "
                  "that output again. To go on from where that job was, restore its state: put its "
                  "--data directory back, or give --from-savepoint",
                  sink, place),
      "To write everything again", "--republish yes");
}

void blame_sink(const std::string& sink) {
  throw Error(fmt::format("sink \"{}\": {}", sink, current_cause()));
}

void throw_undelivered(const std::string& sink, TxId txid) {
  throw Error(fmt::format(
      "txid {} has output for sink \"{}\" that may not have been delivered; run the job with "
      "that sink until it has been",
      txid, sink));
}

void throw_loss(std::string_view kind, const std::string& name, std::string_view cause) {
  throw ErrorWithRemedy(fmt::format("{} \"{}\": {}", kind, name, cause),
                        "To accept the loss and go on with what there is", kAcceptLossFlag + name);
}

}  // namespace tine::detail
