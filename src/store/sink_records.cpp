#include "store/sink_records.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace outferry {
namespace {

// A sink's name, split as scheme://host,host/path. A name of another form is all path.
struct SinkName {
  std::string_view scheme;
  std::string hosts;
  std::string_view path;

  explicit SinkName(std::string_view text) : path(text) {
    const auto slashes = text.find("://");
    if (slashes == std::string_view::npos) return;
    const auto hosts_end = std::min(text.find_first_of("/?#", slashes + 3), text.size());
    scheme = text.substr(0, slashes);
    hosts = lowercase(text.substr(slashes + 3, hosts_end - slashes - 3));
    path = text.substr(hosts_end);
  }

  bool names_same_sink(const SinkName& other) const {
    if (scheme != other.scheme || path != other.path) return false;
    const auto ours = split(hosts, ',');
    return hosts == other.hosts || std::ranges::find_first_of(ours, split(other.hosts, ',')) != ours.end();
  }
};

}  // namespace

std::string SinkRecord::stored_form(std::string_view sink) { return printable_ascii(sink, max_bytes); }

bool SinkRecord::is_changed_by(std::string_view sink) const {
  return !current.empty() && !SinkName(current).names_same_sink(SinkName(stored_form(sink)));
}

}  // namespace outferry
