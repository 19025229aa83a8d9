#pragma once

#include "targets/target.hpp"

namespace tine::fuzz {

inline std::string refusal(std::string_view target, const std::string& bytes) {
  try {
    target_named(target).read(bytes);
    return "no refusal";
  } catch (const Error& error) {
    return error.what();
  } catch (const Retry& trouble) {
    return std::string("retry: ") + trouble.what();
  }
}

inline std::string repeated(const std::string& part, std::size_t times) {
  std::string whole;
  while (times-- > 0) whole += part;
  return whole;
}

}  // namespace tine::fuzz
