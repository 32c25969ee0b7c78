#pragma once

#include <chrono>

namespace outferry::sql {

// Limits a new connection's first statements, however long later ones may take. They cost the server nothing,
// but a pooler accepts a login while its server is down, and then stays silent.
inline constexpr auto first_answer_timeout = std::chrono::seconds(10);

}  // namespace outferry::sql
