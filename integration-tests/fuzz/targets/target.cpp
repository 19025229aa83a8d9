#include "target.hpp"

namespace tine::fuzz {

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& some : {codec_targets(), operator_targets(), stored_targets(), peer_targets(),
                           text_targets(), avro_targets(), sql_targets(), server_targets()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

Target target_named(std::string_view name) {
  for (const Target& target : all_targets()) {
    if (target.name == name) return target;
  }
  throw std::invalid_argument("there is no fuzz target \"" + std::string(name) + "\"");
}

void touch(std::string_view bytes) {
  [[maybe_unused]] volatile char last = 0;
  for (const char byte : bytes) last = byte;
}

}  // namespace tine::fuzz
