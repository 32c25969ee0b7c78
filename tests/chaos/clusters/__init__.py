"""Real clusters under faults, each node on a host of its own in a private network."""
