#include <algorithm>

#include "admin/listen.hpp"
#include "admin/server/api.hpp"
#include "admin/server/guard.hpp"
#include "admin/server/http_server.hpp"
#include "console_files.hpp"
#include "support/log.hpp"

namespace outferry::admin {
namespace {

std::string_view content_type_of(std::string_view file) {
  if (file.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (file.ends_with(".css")) return "text/css; charset=utf-8";
  if (file.ends_with(".svg")) return "image/svg+xml";
  return "text/html; charset=utf-8";
}

Response answer(Api& api, const Request& request) {
  const auto is_asked_for = [&](const Embedded& file) {
    return request.path == "/" ? file.name == "index.html" : request.path == "/" + std::string(file.name);
  };
  const auto* file = std::ranges::find_if(console_files, is_asked_for);
  if (file == std::end(console_files)) return api.answer(request);
  // Only the host is checked and not the origin, since another site may link to the console, as an alert
  // does.
  require_known_host(api.settings(), request);
  if (request.method != "GET") throw Refusal(Status::method_not_allowed, "the console's files take GET");
  return {std::string(file->content), Status::ok, content_type_of(file->name)};
}

class HttpListener final : public Listener {
 public:
  HttpListener(const ListenSettings& settings, const std::vector<MonitoredPipeline>& pipelines,
               const ConfigHealth& config, Duration stall_timeout)
      : api_(settings, pipelines, config, stall_timeout),
        server_(settings.host, settings.port,
                [this](const Request& request) { return answer(api_, request); }) {
    log::info("listening on http://{}:{}, with payloads and actions {}", settings.host, server_.port(),
              settings.token.empty() ? "off (set admin_token for them)" : "behind the token");
  }

  void watch(const std::vector<MonitoredPipeline>& pipelines, const ConfigHealth& config) override {
    api_.watch(pipelines, config);
  }

 private:
  Api api_;
  HttpServer server_;  // last, so that it stops first
};

}  // namespace

bool has_server() { return true; }

std::unique_ptr<Listener> listen(const ListenSettings& settings,
                                 const std::vector<MonitoredPipeline>& pipelines, const ConfigHealth& config,
                                 Duration stall_timeout) {
  return std::make_unique<HttpListener>(settings, pipelines, config, stall_timeout);
}

}  // namespace outferry::admin
