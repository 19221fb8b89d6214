"""From a message to a context: query, candidates, signals, ranking and packing."""
