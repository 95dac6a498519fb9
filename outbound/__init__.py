"""Sending to external services: commit the intent, send, then record the outcome."""
