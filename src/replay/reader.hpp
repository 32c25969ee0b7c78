#pragma once

#include <memory>

#include "databases/database.hpp"

namespace outferry::replay {

// Reads a replay's events from its stored position, on a connection of its own. The last batch has
// `covers_start` set. The database and the replay must outlive the reader.
std::unique_ptr<Reader> open_reader(const Database& database, const Replay& replay, const ReaderStart& start);

}  // namespace outferry::replay
