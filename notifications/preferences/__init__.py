"""Recipient preferences: channel choices, mute, quiet hours and unsubscribing."""
