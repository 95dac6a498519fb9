"""Fake servers that only the tests use. The demo's are in `ops.demo.servers`."""
