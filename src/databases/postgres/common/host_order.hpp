#pragma once

#include <libpq-fe.h>

#include "databases/postgres/common/keywords.hpp"

// The order in which the hosts of one address are tried, which this process remembers. libpq itself always
// starts at the first, though that may be a former primary which is frozen, or which waits for a lost
// standby.
namespace outferry::postgres {

// The keywords' lists of hosts and ports, turned so that the most promising host is first. Empty for one
// host.
Keywords hosts_in_order(const Keywords& keywords);

// Makes later connections start at this connection's host.
void prefer_host(const Keywords& keywords, const PGconn* connection);

// Makes later connections try this connection's host last, unless another is preferred already.
void avoid_host(const Keywords& keywords, const PGconn* connection);

}  // namespace outferry::postgres
