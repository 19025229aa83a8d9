#pragma once

#include "record_check.hpp"
#include "tine/detail/abridgement.hpp"
#include "tine/detail/cluster_messages.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {

/// A message between processes. Its bytes are those of its members, with each variant's index
/// before its value.
struct PeerMessage {
  MemberId from = 0;
  std::variant<ToMember, ToLeader> message;
  /// Counts the messages with progress that the sender has sent to this peer.
  std::uint64_t number = 0;
  /// Of that progress, against the message with the number before.
  std::optional<Abridgement> abridgement;
};

inline std::string peer_message_bytes(const PeerMessage& mail) {
  std::string bytes = encoded(mail.from);
  encode_value(mail.message, bytes);
  encode_value(mail.number, bytes);
  encode_value(mail.abridgement, bytes);
  return bytes;
}

inline PeerMessage read_peer_message(std::string_view bytes) {
  ByteReader in(bytes);
  PeerMessage mail{read_value<MemberId>(in)};
  decode_value(in, mail.message);
  decode_value(in, mail.number);
  decode_value(in, mail.abridgement);
  if (const auto* const record = std::get_if<ClusterRecord>(std::get_if<ToMember>(&mail.message)))
    check_record(*record);
  return mail;
}

}  // namespace tine::detail
