#pragma once

#include "sinks/aws/service.hpp"

namespace outferry::aws {

// Sends a service's batches as signed HTTP requests, each after the lookup that it needs.
std::unique_ptr<BatchClient> make_client(const Settings& settings, std::unique_ptr<Service> service);

}  // namespace outferry::aws
