#pragma once

#include <memory>
#include <string>

#include "history/history_reader.hpp"
#include "history/selection.hpp"

namespace outferry::history {

// Reads from the folder or file that the selection names. The selection must outlive the reader.
std::unique_ptr<HistoryReader> open_archive(const Selection& selection, const std::string& outbox_id);

}  // namespace outferry::history
