#include "tracing/transport.hpp"

namespace outferry::tracing {

std::unique_ptr<Transport> open_transport(const Settings& /*settings*/) { return nullptr; }

}  // namespace outferry::tracing
