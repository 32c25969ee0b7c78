#include "cli/checkpoint.hpp"

#include <filesystem>
#include <fstream>

#include "operations/json.hpp"
#include "support/error.hpp"
#include "support/file.hpp"

namespace outferry::cli {

std::optional<Checkpoint> Checkpoint::read(const std::string& path) {
  if (!std::filesystem::exists(path)) return std::nullopt;
  try {
    const auto json = operations::Json::parse(read_file(path, 4096));
    return Checkpoint{json.at("command"), json.at("started_us"), json.at("last_seq"), json.at("after"),
                      json.at("sent")};
  } catch (const operations::Json::exception&) {
    throw ConfigError("{} is not a replay's checkpoint; name a new file to start from the beginning", path);
  }
}

void Checkpoint::write(const std::string& path) const {
  const auto draft = path + ".new";
  std::ofstream file(draft);
  file << operations::dump({{"command", command},
                            {"started_us", started_us},
                            {"last_seq", last_seq},
                            {"after", after},
                            {"sent", sent}})
       << '\n';
  file.close();
  if (!file) throw ConfigError("cannot write the checkpoint {}", path);
  std::filesystem::rename(draft, path);
}

}  // namespace outferry::cli
