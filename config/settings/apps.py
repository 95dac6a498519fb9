"""Settings of Vestnik's own apps: publishing, notifications, CRM ingest and operations."""

import json
import re
from datetime import timedelta
from pathlib import Path
from string import Formatter

from config import environment as env
from config.settings.core import MEDIA_ROOT
from outbound.clients.smtp.mime import format_ascii_address


def _parse_phone_region(text: str) -> str:
    # Imported here, because it is slow to load and the default needs no validation.
    from phonenumbers import SUPPORTED_REGIONS

    if text.upper() not in SUPPORTED_REGIONS:
        raise ValueError("expected a two-letter country code such as RU")
    return text.upper()


def _parse_kafka_name(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,200}", text, re.ASCII):
        raise ValueError("expected Latin letters, digits, dots, hyphens and underscores")
    return text


def _parse_link_template(text: str) -> str:
    placeholders = {part[1:] for part in Formatter().parse(text) if part[1] is not None}
    allowed = {(name, "", None) for name in ("id", "deal_id", "tenant_id")}
    if not placeholders or placeholders - allowed:
        raise ValueError("expected a URL with {id}, {deal_id} or {tenant_id} in it")
    return env.parse_url(text)


def _parse_name_maps(text: str) -> dict[str, dict[str, str]]:
    maps = json.loads(text)
    if not isinstance(maps, dict) or not all(
        isinstance(names, dict) and all(isinstance(name, str) for name in names.values())
        for names in maps.values()
    ):
        raise ValueError('expected JSON such as {"a": {"b": "c"}}')
    return maps


def _parse_email_addresses(text: str) -> list[str]:
    return list(map(format_ascii_address, env.parse_list(text)))


def _parse_absolute_paths(text: str) -> list[Path]:
    paths = list(map(Path, env.parse_list(text)))
    if not all(path.is_absolute() for path in paths):
        raise ValueError("expected full paths, separated by commas")
    return paths


# Publishing

PUBLISH_RETRY_FOR = timedelta(minutes=env.read_int("PUBLISH_RETRY_MINUTES", 60, minimum=1))
PUBLISH_PAUSE_AFTER_UNKNOWNS = env.read_int("PUBLISH_PAUSE_AFTER_UNKNOWNS", 5, minimum=1)
ANNOUNCEMENT_DELAY = timedelta(seconds=env.read_int("ANNOUNCEMENT_DELAY_SECONDS", 300, minimum=0))

# Notifications

NOTIFICATION_LIFETIME = timedelta(hours=env.read_int("NOTIFICATION_LIFETIME_HOURS", 72, minimum=1))
DISPATCHED_TOPIC = env.read_str("DISPATCHED_TOPIC", "pin.notifications.dispatched.v1")
PHONE_REGION = env.read_optional("PHONE_REGION", _parse_phone_region, "RU")

# CRM ingest

CRM_CONSUMER_GROUP = env.read_optional(
    "CRM_CONSUMER_GROUP", _parse_kafka_name, "notifications-crm-events"
)
CRM_TOPIC_PREFIX = env.read_optional("CRM_TOPIC_PREFIX", _parse_kafka_name, "pin.crm.")
CRM_DEAD_LETTER_TOPIC = env.read_optional("CRM_DEAD_LETTER_TOPIC", _parse_kafka_name, "")
CRM_SESSION_TIMEOUT_SECONDS = env.read_int("CRM_SESSION_TIMEOUT_SECONDS", 20, minimum=2)
CONTACTS_TOPIC = env.read_optional("CONTACTS_TOPIC", _parse_kafka_name, "")

CRM_FIELD_NAMES: dict[str, dict[str, str]] = env.read_optional(
    "CRM_FIELD_NAMES", _parse_name_maps, {}
)
CRM_ENUM_NAMES: dict[str, dict[str, str]] = env.read_optional(
    "CRM_ENUM_NAMES", _parse_name_maps, {}
)
CRM_LINKS = {
    aggregate: env.read_optional(f"CRM_LINK_{aggregate.upper()}", _parse_link_template, "")
    for aggregate in ("Lead", "Fixation", "Deal", "Booking", "Document")
}

# Retention

KEEP_NOTIFICATIONS = timedelta(days=env.read_int("KEEP_NOTIFICATIONS_DAYS", 180, minimum=1))
KEEP_RECEIPTS = timedelta(days=env.read_int("KEEP_RECEIPTS_DAYS", 180, minimum=1))
KEEP_REPLIES = timedelta(days=env.read_int("KEEP_REPLIES_DAYS", 90, minimum=1))

# Monitoring

METRICS_TOKEN = env.read_optional("METRICS_TOKEN", env.parse_secret, "")

_collector_url = env.read_url("OTEL_EXPORTER_OTLP_ENDPOINT", "")
TRACES_ENDPOINT = env.read_url(
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    _collector_url and f"{_collector_url.rstrip('/')}/v1/traces",
)
OTEL_SERVICE_NAME = env.read_str("OTEL_SERVICE_NAME", "vestnik")

ALERT_EMAILS: list[str] = env.read_optional("ALERT_EMAILS", _parse_email_addresses, [])
ALERT_HEARTBEAT_URL = env.read_url("ALERT_HEARTBEAT_URL", "")
ALERT_UNKNOWN_AFTER = timedelta(minutes=env.read_int("ALERT_UNKNOWN_MINUTES", 30, minimum=1))
ALERT_DISK_FREE_PERCENT = env.read_int("ALERT_DISK_FREE_PERCENT", 10, minimum=0)
ALERT_DISK_PATHS = env.read_optional(
    "ALERT_DISK_PATHS", _parse_absolute_paths, [MEDIA_ROOT, Path("/var/lib/postgresql")]
)
