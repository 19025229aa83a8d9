#pragma once

#include <cstdlib>
#include <string>

#include "scratch.hpp"

namespace tine::test {

/// A certificate authority made with the openssl command.
class Authority {
 public:
  struct Issued {
    std::string certificate;
    std::string key;
    std::string authority;
  };

  explicit Authority(const std::string& name = "authority") { create("ca", name, ""); }

  std::string certificate() const { return files_ / "ca.pem"; }

  /// `names` is a subjectAltName.
  Issued issue(const std::string& names = "IP:127.0.0.1,DNS:localhost") {
    const std::string name = "leaf" + std::to_string(++issued_);
    create(name, name,
           "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=" +
               names);
    return {files_ / (name + ".pem"), files_ / (name + ".key"), certificate()};
  }

 private:
  void create(const std::string& file, const std::string& subject, const std::string& more) const {
    const std::string command =
        "cd '" + files_.path().string() +
        "' && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=" +
        subject + " -keyout " + file + ".key -out " + file + ".pem " + more + " 2>/dev/null";
    if (std::system(command.c_str()) != 0) throw std::runtime_error("failed: " + command);
  }

  Scratch files_;
  int issued_ = 0;
};

}  // namespace tine::test
