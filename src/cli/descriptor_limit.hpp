#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace outferry::cli {

// Raises the soft limit on open files to the hard one. The usual 1,024 serves only about a hundred pipelines.
void raise_descriptor_limit();

// Warns if the hard limit is too low for this many pipelines.
std::vector<std::string> check_descriptor_limit(std::size_t pipelines);

}  // namespace outferry::cli
