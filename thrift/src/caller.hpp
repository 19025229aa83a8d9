#pragma once

#include <functional>

#include "frame_client.hpp"
#include "tine/detail/query.hpp"
#include "tine_types.h"

namespace tine::detail {

/// Makes the calls of tine.thrift, and turns their failures into Error and Unreachable.
class Caller {
 public:
  using Protocol = std::shared_ptr<apache::thrift::protocol::TProtocol>;
  using Send = std::function<void(const Protocol&, const wire::Options&)>;

  enum class Kind {
    repeatable,
    /// It is sent at most once.
    once,
    /// The same, and the server may need a long time past the timeout to undo it.
    undoable,
  };

  Caller(Endpoint address, Tls tls, std::string token);

  void call(const std::string& job, const ReadOptions& options, Kind kind, const Send& send);

 private:
  FrameClient client_;
  std::string token_;
};

}  // namespace tine::detail
