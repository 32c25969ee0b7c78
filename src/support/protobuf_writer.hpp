#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Appends fields in the wire format of Protocol Buffers.
namespace outferry::protobuf {

enum WireType : std::uint8_t { variable_width, eight_bytes, length_delimited };

inline void append_varint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>(number | 0x80U);
  out += static_cast<char>(number);
}

inline void append_tag(std::string& out, unsigned field, WireType type) {
  append_varint(out, field << 3U | type);
}

// For a string, bytes or an inner message.
inline void append_bytes(std::string& out, unsigned field, std::string_view bytes) {
  append_tag(out, field, length_delimited);
  append_varint(out, bytes.size());
  out += bytes;
}

}  // namespace outferry::protobuf
