#pragma once

#include <boost/mp11/algorithm.hpp>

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

template <class T>
void encode_choice(const T& value, std::string& out) {
  if constexpr (kIsA<T, std::variant>) {
    put_varint(out, value.index());
    std::visit([&](const auto& chosen) { encode_choice(chosen, out); }, value);
  } else {
    encode_value(value, out);
  }
}

template <class T>
void decode_choice(ByteReader& in, T& value) {
  if constexpr (kIsA<T, std::variant>) {
    const std::uint64_t index = in.varint();
    if (index >= std::variant_size_v<T>) throw_damaged("a message is of no known kind");
    boost::mp11::mp_with_index<std::variant_size_v<T>>(
        index, [&](auto chosen) { decode_choice(in, value.template emplace<chosen>()); });
  } else {
    decode_value(in, value);
    if constexpr (std::same_as<T, ClusterRecord>) check_record(value);
  }
}

inline std::string peer_message_bytes(const PeerMessage& mail) {
  std::string bytes = encoded(mail.from);
  encode_choice(mail.message, bytes);
  encode_value(mail.number, bytes);
  encode_value(mail.abridgement, bytes);
  return bytes;
}

inline PeerMessage read_peer_message(std::string_view bytes) {
  ByteReader in(bytes);
  PeerMessage mail{read_value<MemberId>(in)};
  decode_choice(in, mail.message);
  decode_value(in, mail.number);
  decode_value(in, mail.abridgement);
  return mail;
}

}  // namespace tine::detail
