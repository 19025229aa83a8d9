#include "tine/detail/functions.hpp"

#include <stdexcept>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

[[noreturn]] void serves_other_kernels() {
  throw std::logic_error("these accumulators are for another kind of kernel");
}

}  // namespace

void throw_error(const char* what) { throw Error(what); }

Functions::~Functions() = default;
BlockingCall::~BlockingCall() = default;

AnyOwn::AnyOwn(const AnyOwn& other) : functions_(other ? other.functions_->clone() : nullptr) {}
AnyOwn::~AnyOwn() { delete functions_; }

void Accumulators::describe(Schema&, Schema&) const { serves_other_kernels(); }
void Accumulators::find_tallies(std::uint32_t, TallyFinder&) { serves_other_kernels(); }
ItemType Accumulators::output() const { serves_other_kernels(); }
void Accumulators::give(Walk&, std::uint32_t, Output&) { serves_other_kernels(); }

}  // namespace tine::detail
