"""Keeps the demo's environment variables separate from those of a real installation."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

INHERITED_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LC_*", "XDG_*"),
    *("PYTHON*", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "JAVA_*"),
    *("TERM", "COLORTERM", "COLUMNS", "NO_COLOR"),
    *("LANGUAGE_CODE", "TIME_ZONE", "LOG_LEVEL", "LOG_FORMAT"),
)

# Vestnik's settings, except DEBUG and those in INHERITED_VARIABLES.
INSTALLATION_VARIABLES = (
    *("DATABASE_*", "SECRET_KEY*", "RETIRED_SECRET_KEYS", "SITE_URL", "MEDIA_ROOT", "CELERY_*"),
    *("KAFKA_BOOTSTRAP_SERVERS", "KAFKA_SECURITY_*", "KAFKA_SASL_*", "KAFKA_SSL_*"),
    *("CRM_*", "CONTACTS_TOPIC", "DISPATCHED_TOPIC", "PHONE_REGION"),
    *("EMAIL_*", "SMS_*", "TELEGRAM_*", "NOTIFICATION_*", "PUBLISH_*", "KEEP_*_DAYS"),
    *("JWT_*", "CORS_*", "API_*_PER_MINUTE", "INBOX_*", "STREAM_*", "STREAMS_*"),
    *("ANNOUNCEMENT_*", "OUTBOUND_*"),
    *("ALERT_*", "METRICS_TOKEN", "OTEL_EXPORTER_OTLP_*"),
)


def find_installation_variables() -> list[str]:
    """Return the names of the environment variables, even empty ones, that configure Vestnik."""
    names = [
        name
        for name in os.environ
        if any(fnmatchcase(name, pattern) for pattern in INSTALLATION_VARIABLES)
    ]
    if os.environ.get("DJANGO_SETTINGS_MODULE", "config.settings") != "config.settings":
        names.append("DJANGO_SETTINGS_MODULE")
    return sorted(names)


def replace_environment(settings: Mapping[str, str]) -> None:
    """Reduce `os.environ` to INHERITED_VARIABLES plus `settings`, so no real service is used."""
    for name in list(os.environ):
        if not any(fnmatchcase(name, pattern) for pattern in INHERITED_VARIABLES):
            del os.environ[name]
    os.environ.update(settings, DJANGO_SETTINGS_MODULE="config.settings")
    if root := find_checkout_root():
        os.environ["PYTHONPATH"] = str(root)  # Subprocesses must import this checkout.


def find_checkout_root() -> Path | None:
    """Return the repository root, or None when running from an installed wheel."""
    root = Path(__file__).resolve().parents[2]
    return root if (root / "manage.py").exists() else None
