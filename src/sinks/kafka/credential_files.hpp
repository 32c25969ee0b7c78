#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "sinks/kafka/settings.hpp"

namespace outferry::kafka {

// Notices a change to the certificate and key files, which librdkafka reads only when it creates a client.
class CredentialFiles {
 public:
  explicit CredentialFiles(const Settings& settings) {
    for (const auto& [name, value] : settings.properties) {
      if (name.starts_with("ssl.") && name.ends_with(".location"))
        files_.emplace_back(value, written_at(value));
    }
  }

  bool have_changed() const {
    return std::ranges::any_of(files_,
                               [](const auto& file) { return written_at(file.first) != file.second; });
  }

 private:
  // A file that is missing has the earliest time.
  static std::filesystem::file_time_type written_at(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::last_write_time(path, ignored);
  }

  std::vector<std::pair<std::string, std::filesystem::file_time_type>> files_;
};

}  // namespace outferry::kafka
