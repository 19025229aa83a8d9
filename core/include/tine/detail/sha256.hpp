#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace tine::detail {

class Sha256 {
 public:
  static constexpr std::size_t kBytes = 32;

  Sha256();

  Sha256& add(std::string_view bytes);
  // Either ends it.
  std::string digest();
  /// In lower case.
  std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace tine::detail
