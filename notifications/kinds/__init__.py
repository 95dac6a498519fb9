"""Notification kinds: their variables, formatters and default templates."""
