#pragma once

// The headers moved in rabbitmq-c 0.12.
#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif

#include <cstddef>
#include <string_view>

namespace outferry::rabbitmq {

// The limit on a routing key, an exchange's name and each text property.
constexpr std::size_t max_short_string_bytes = 255;

// A view of the text for the library, which never writes through the pointer.
inline amqp_bytes_t bytes_of(std::string_view text) { return {text.size(), const_cast<char*>(text.data())}; }

inline std::string_view text_of(amqp_bytes_t bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}

inline amqp_table_entry_t text_entry(std::string_view name, std::string_view value) {
  return {bytes_of(name), {AMQP_FIELD_KIND_UTF8, {.bytes = bytes_of(value)}}};
}

}  // namespace outferry::rabbitmq
