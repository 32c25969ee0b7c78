#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Every read carries a condition that is true on the connection's server, and an error on any other, because
// a proxy may send a read to a replica that lacks the newest rows, and an empty answer does not say where it
// came from. The condition is constant, so the server evaluates it once, before it looks at a row.
namespace outferry::mysql {

// Selects the number that tells this server from the others.
inline constexpr const char* server_number = "CRC32(CONCAT_WS('/', @@hostname, @@port, @@GLOBAL.server_id))";

// The statement with that condition, if it is a SELECT from a table.
std::string only_on_server(std::string statement, std::int64_t number);

// Whether the condition caused this error.
bool is_from_other_server(unsigned code, std::string_view message);

}  // namespace outferry::mysql
