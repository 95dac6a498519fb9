"""Loopback servers for the demo and the tests.

These modules do not import Django: the demo starts the servers first, and then builds Django's
settings from their addresses.
"""
