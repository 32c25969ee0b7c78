#include "admin/listen.hpp"

namespace outferry::admin {

bool has_server() { return false; }

std::unique_ptr<Listener> listen(const ListenSettings& /*settings*/,
                                 const std::vector<MonitoredPipeline>& /*pipelines*/,
                                 const ConfigHealth& /*config*/, Duration /*stall_timeout*/) {
  return nullptr;
}

}  // namespace outferry::admin
