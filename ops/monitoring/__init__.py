"""Alerts, Prometheus metrics, health endpoints and the checks of `manage.py doctor`."""
