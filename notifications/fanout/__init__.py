"""Fan-out: turns a request into one pending row per recipient and channel."""
