#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tine/error.hpp"

namespace tine::fuzz {

using Inputs = std::vector<std::string>;

/// A decoder, and what is done with its result.
struct Target {
  std::string_view name;
  /// Returns, or refuses the bytes with tine::Error or tine::Retry. Anything else is a finding.
  void (*read)(std::string_view bytes);
  /// What the real encoder makes. `read` takes each.
  Inputs (*seeds)();
};

// By where the bytes come from.
std::vector<Target> codec_targets();
std::vector<Target> operator_targets();
std::vector<Target> stored_targets();
std::vector<Target> peer_targets();
std::vector<Target> text_targets();
std::vector<Target> avro_targets();
std::vector<Target> sql_targets();
std::vector<Target> server_targets();

std::vector<Target> all_targets();
/// Throws std::invalid_argument if there is none of that name.
Target target_named(std::string_view name);

/// Runs a decoder. False if it refused.
template <class Read>
bool accepts(Read read) {
  try {
    read();
    return true;
  } catch (const Error&) {
    return false;
  } catch (const Retry&) {
    return false;
  }
}

/// For what must hold of any input that was accepted.
inline void insist(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + promise);
}

/// The same for a check that decodes, whose refusal breaks the promise too.
void insist(const std::invocable auto& check, const char* promise) {
  bool holds = false;
  accepts([&] { holds = check(); });
  insist(holds, promise);
}

/// `rewrite` decodes and encodes again. Returns what it makes of the bytes, which it must not
/// change a second time.
std::string insist_on_round_trip(std::string_view bytes, const auto& rewrite) {
  std::string canonical = rewrite(bytes);
  insist([&] { return rewrite(canonical) == canonical; }, "what was read reads back the same");
  return canonical;
}

/// Reads each byte, so that a sanitizer sees a view that is out of bounds.
void touch(std::string_view bytes);

}  // namespace tine::fuzz
