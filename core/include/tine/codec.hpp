#pragma once

namespace tine {

/// Specialise this to store or shuffle a type that is not a described struct:
///
///     template <>
///     struct tine::Codec<Sketch> {
///       static constexpr std::string_view name = "sketch-v1";  // recorded with the state
///       static void encode(const Sketch& value, std::string& out);  // appends
///       static Sketch decode(std::string_view bytes);
///     };
///
/// The type must be default-constructible, and `encode` must take that default. As a key, it sorts
/// by its bytes.
template <class T>
struct Codec;

}  // namespace tine
