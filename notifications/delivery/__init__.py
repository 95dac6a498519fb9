"""Delivery: claims pending notifications, sends them and records the results."""
