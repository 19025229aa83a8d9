// The kernel's tcp.h clashes with that of libc, so this is a library of its own.
#include "tcp_traffic.hpp"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <functional>
#include <set>
#include <stdexcept>

namespace tine::test {
namespace {

using Visit = std::function<void(const inet_diag_msg&, const tcp_info&)>;

void read_connection(nlmsghdr* reply, const Visit& visit) {
  auto* const connection = static_cast<inet_diag_msg*>(NLMSG_DATA(reply));
  auto left = static_cast<int>(NLMSG_PAYLOAD(reply, sizeof *connection));
  for (auto* part = reinterpret_cast<rtattr*>(connection + 1); RTA_OK(part, left);
       part = RTA_NEXT(part, left)) {
    if (part->rta_type != INET_DIAG_INFO) continue;
    tcp_info info{};
    std::memcpy(&info, RTA_DATA(part), std::min<std::size_t>(RTA_PAYLOAD(part), sizeof info));
    visit(*connection, info);
  }
}

bool list_connections(int kernel, const Visit& visit) {
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
            {.sdiag_family = AF_INET,
             .sdiag_protocol = IPPROTO_TCP,
             .idiag_ext = 1 << (INET_DIAG_INFO - 1),
             .idiag_states = ~0U}};
  if (send(kernel, &request, sizeof request, 0) < 0) return false;
  alignas(nlmsghdr) std::array<char, 32768> bytes{};
  for (ssize_t size = 0; (size = recv(kernel, bytes.data(), bytes.size(), 0)) > 0;) {
    for (auto* reply = reinterpret_cast<nlmsghdr*>(bytes.data()); NLMSG_OK(reply, size);
         reply = NLMSG_NEXT(reply, size)) {
      if (reply->nlmsg_type != SOCK_DIAG_BY_FAMILY) return reply->nlmsg_type == NLMSG_DONE;
      read_connection(reply, visit);
    }
  }
  return false;
}

}  // namespace

TcpTraffic::TcpTraffic(pid_t process) {
  std::set<std::string> files;
  for (const auto& file :
       std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/fd")) {
    std::error_code closed;
    files.insert(std::filesystem::read_symlink(file, closed));
  }
  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  const bool answered =
      list_connections(kernel, [&](const inet_diag_msg& connection, const tcp_info& info) {
        if (!files.contains("socket:[" + std::to_string(connection.idiag_inode) + "]")) return;
        by_port_[ntohs(connection.id.idiag_dport)] +=
            info.tcpi_bytes_sent - info.tcpi_bytes_retrans;
      });
  close(kernel);
  if (!answered) throw std::runtime_error("this kernel does not count the bytes of TCP sockets");
}

std::uint64_t TcpTraffic::sent_to(const std::string& server) const {
  const auto found = by_port_.find(std::stoi(server.substr(server.rfind(':') + 1)));
  return found == by_port_.end() ? 0 : found->second;
}

std::uint64_t TcpTraffic::sent() const {
  std::uint64_t all = 0;
  for (const auto& [port, bytes] : by_port_) all += bytes;
  return all;
}

}  // namespace tine::test
