#pragma once

#include <cstddef>
#include <functional>

namespace outferry::cli {

// Calls work(0) to work(count - 1) on a few threads, and shows progress if that takes a while. An exception
// is passed on once the other threads have finished.
void for_each_in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace outferry::cli
