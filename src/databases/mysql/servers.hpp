#pragma once

#include <memory>

#include "databases/mysql/connection.hpp"

// Chooses among the servers that an address leads to, be it by a list of hosts or through a balancer.
namespace outferry::mysql {

// Connects to the first of the address's hosts that is writable. If that host is a balancer before a Galera
// cluster, connects again until it reaches the node that this process used last, or finds that node gone.
std::unique_ptr<Connection> connect(const Address& address, const ConnectOptions& options);

// Throws ConfigError if new connections reach another server than `first` did, outside a Galera cluster.
void require_one_server(const Address& address, const Connection& first);

}  // namespace outferry::mysql
