"""The Kafka consumer.

Import nothing here: the client library is slow to load, and `lag` is used without it.
"""
