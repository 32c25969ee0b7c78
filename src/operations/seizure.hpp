#pragma once

#include <memory>
#include <string>

#include "store/leases.hpp"

namespace outferry::operations {

// A command that changes a ledger holds its lease meanwhile, as a relay would. The relay that led ends its
// term at its next look at the ledger, and starts a new one, from the changed ledger, once the lease is
// released.

LeaseTerms seizing_terms(std::string_view command, Duration length);

// Takes the lease, whoever holds it. Throws Error if its row stays locked.
Claim seize(Lease& lease);

}  // namespace outferry::operations
