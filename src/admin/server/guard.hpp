#pragma once

#include "admin/listen.hpp"
#include "admin/server/http.hpp"

// Who may ask what. Each `require` throws a Refusal.
namespace outferry::admin {

bool is_loopback(const ListenSettings& settings);

// Refuses a Host header that is no address, localhost or allowed name. This stops DNS rebinding, in which a
// page whose name is pointed at this machine counts as the console's own site.
void require_known_host(const ListenSettings& settings, const Request& request);

// Refuses what a browser sends for a page of another origin.
void require_same_origin(const Request& request);

void require_token(const ListenSettings& settings, const Request& request);

}  // namespace outferry::admin
