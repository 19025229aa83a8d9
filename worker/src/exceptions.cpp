#include "exceptions.hpp"

#include <fmt/core.h>

#include "tine/detail/engine.hpp"

namespace tine::detail {

std::string current_cause() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "it threw something that is no std::exception";
  }
}

Failure current_fatal_failure() {
  Failure failure{.kind = Failure::Kind::fatal, .cause = current_cause()};
  try {
    throw;
  } catch (const Obstacle& obstacle) {
    failure.remedy = obstacle.remedy();
    failure.flag = obstacle.flag();
    return failure;
  } catch (...) {
    return failure;
  }
}

void throw_failure(const Failure& failure) {
  if (failure.flag.empty()) throw Error(failure.cause);
  throw Obstacle(failure.cause, failure.remedy, failure.flag);
}

void throw_loss(std::string_view kind, const std::string& name, std::string_view cause) {
  throw Obstacle(fmt::format("{} \"{}\": {}", kind, name, cause),
                 "To accept the loss and go on with what there is", "--accept-loss " + name);
}

}  // namespace tine::detail
