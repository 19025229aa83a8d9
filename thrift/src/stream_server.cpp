#include "tine/detail/stream_server.hpp"

#include "channel.hpp"
#include "frame_server.hpp"

namespace tine::detail {
namespace {

class ChannelStream final : public ByteStream {
 public:
  ChannelStream(Channel& channel, const FrameServer::SetBusy& set_busy)
      : channel_(channel), set_busy_(set_busy) {}

  void set_deadline(Deadline deadline) override { channel_.set_deadline(deadline); }
  std::size_t read_some(void* bytes, std::size_t count) override {
    return channel_.read_some(bytes, count);
  }
  void write(std::string_view bytes) override { channel_.write_all(bytes.data(), bytes.size()); }
  void while_busy(const std::function<void()>& work) override {
    if (!set_busy_(true)) throw Error("a new connection has taken this one's place");
    work();
    set_busy_(false);
  }

 private:
  Channel& channel_;
  const FrameServer::SetBusy& set_busy_;
};

}  // namespace

StreamServer::StreamServer(const Endpoint& address, const char* flag, Tls tls,
                           std::size_t max_connections)
    : server_(std::make_unique<FrameServer>(FrameServerOptions{.address = address,
                                                               .flag = flag,
                                                               .tls = std::move(tls),
                                                               .max_connections = max_connections,
                                                               .nicer_by = 10})) {}

StreamServer::~StreamServer() = default;

const Endpoint& StreamServer::address() const { return server_->address(); }

void StreamServer::start(std::function<void(ByteStream&)> converse) {
  server_->start_conversing(
      [talk = std::move(converse)](Channel& channel, const FrameServer::SetBusy& set_busy) {
        ChannelStream stream(channel, set_busy);
        talk(stream);
        channel.linger();
      });
}

void StreamServer::stop() { server_->stop(); }

}  // namespace tine::detail
