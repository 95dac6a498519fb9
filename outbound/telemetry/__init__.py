"""Counters, traces and heartbeats. Each app declares its own metrics."""
