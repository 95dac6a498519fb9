"""Connections to external services: SMTP, SMS, Telegram and Kafka.

Each `*_RATE` is in messages per second, and 0 disables the limit.
"""

import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from django.core.exceptions import ImproperlyConfigured

from config import environment as env
from config.settings.core import SITE_URL
from outbound.clients.smtp.mime import format_ascii_address
from outbound.clients.smtp.server import DEFAULT_PORTS, Encryption, SmtpServer


def _parse_email_url(text: str) -> str:
    SmtpServer.from_url(env.parse_url(text, DEFAULT_PORTS))
    return text


def _parse_sender(text: str) -> str:
    format_ascii_address(text)
    return text


def _get_default_sender() -> str:
    host = urlsplit(SITE_URL).hostname or ""
    is_ip_address = ":" in host or re.fullmatch(r"[\d.]+", host)
    return f"Vestnik <noreply@{'localhost' if is_ip_address else host.rstrip('.')}>"


def _parse_sms_url(text: str) -> str:
    parts = urlsplit(env.parse_url(text, ("https", "http", "twilio", "smsru")))
    options = parse_qs(parts.query).keys()
    if parts.scheme == "twilio" and not (
        parts.username and parts.password and {"from"} <= options <= {"from", "account"}
    ):
        raise ValueError("expected twilio://ACCOUNT_SID:AUTH_TOKEN@api.twilio.com?from=SENDER")
    if parts.scheme == "smsru" and not (parts.username and options <= {"from"}):
        raise ValueError("expected smsru://API_ID@sms.ru, and then ?from=SENDER if you have one")
    return text


def _parse_bot_token(text: str) -> str:
    if not re.fullmatch(r"\d+:[\w-]+", text, re.ASCII):
        raise ValueError("expected the token that @BotFather gave: digits, a colon and a key")
    return text


def _parse_file_path(text: str) -> str:
    if not Path(text).is_file():
        raise ValueError("there is no such file")
    return text


# Email

EMAIL_URL = env.read_optional("EMAIL_URL", _parse_email_url, "")
EMAIL_FROM = env.read_optional("EMAIL_FROM", _parse_sender, _get_default_sender())
EMAIL_RATE = env.read_int("EMAIL_RATE", 100, minimum=0)
EMAIL_CONCURRENCY = env.read_int("EMAIL_CONCURRENCY", 16, minimum=1)
EMAIL_TIMEOUT_SECONDS = env.read_int("EMAIL_TIMEOUT_SECONDS", 300, minimum=1)

# Django's own mail, such as a password reset, uses the same SMTP server.
DEFAULT_FROM_EMAIL = SERVER_EMAIL = format_ascii_address(EMAIL_FROM)
EMAIL_TIMEOUT = 30
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
if EMAIL_URL:
    _server = SmtpServer.from_url(EMAIL_URL)
    EMAIL_BACKEND = "outbound.clients.smtp.backend.EmailBackend"
    EMAIL_HOST, EMAIL_PORT = _server.host, _server.port
    EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _server.username, _server.password
    EMAIL_USE_TLS = _server.encryption is Encryption.STARTTLS
    EMAIL_USE_SSL = _server.encryption is Encryption.IMPLICIT

# SMS

SMS_URL = env.read_optional("SMS_URL", _parse_sms_url, "")
SMS_RATE = env.read_int("SMS_RATE", 10, minimum=0)
SMS_CONCURRENCY = env.read_int("SMS_CONCURRENCY", 8, minimum=1)
SMS_TIMEOUT_SECONDS = env.read_int("SMS_TIMEOUT_SECONDS", 30, minimum=1)

# Telegram

TELEGRAM_BOT_TOKEN = env.read_optional("TELEGRAM_BOT_TOKEN", _parse_bot_token, "")
TELEGRAM_API_URL = env.read_url("TELEGRAM_API_URL", "https://api.telegram.org")
TELEGRAM_RATE = env.read_int("TELEGRAM_RATE", 30, minimum=0)
TELEGRAM_CHAT_RATE = env.read_int("TELEGRAM_CHAT_RATE", 1, minimum=0)
TELEGRAM_CONCURRENCY = env.read_int("TELEGRAM_CONCURRENCY", 16, minimum=1)
TELEGRAM_TIMEOUT_SECONDS = env.read_int("TELEGRAM_TIMEOUT_SECONDS", 30, minimum=1)

# Kafka

KAFKA_BOOTSTRAP_SERVERS = env.read_list("KAFKA_BOOTSTRAP_SERVERS")

_protocol = env.read_choice(
    "KAFKA_SECURITY_PROTOCOL", ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"), "PLAINTEXT"
)
_sasl_options = {
    "sasl_mechanism": env.read_choice(
        "KAFKA_SASL_MECHANISM", ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"), None
    ),
    "sasl_plain_username": env.read_str("KAFKA_SASL_USERNAME", None),
    "sasl_plain_password": env.read_str("KAFKA_SASL_PASSWORD", None),
}
if any(bool(value) != _protocol.startswith("SASL") for value in _sasl_options.values()):
    raise ImproperlyConfigured(
        "KAFKA_SASL_MECHANISM, KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD go together, "
        "with KAFKA_SECURITY_PROTOCOL set to SASL_SSL or SASL_PLAINTEXT."
    )

KAFKA_SECURITY = _sasl_options | {
    "security_protocol": _protocol,
    "ssl_cafile": env.read_optional("KAFKA_SSL_CA_FILE", _parse_file_path, None),
    "ssl_certfile": env.read_optional("KAFKA_SSL_CERT_FILE", _parse_file_path, None),
    "ssl_keyfile": env.read_optional("KAFKA_SSL_KEY_FILE", _parse_file_path, None),
    "ssl_password": env.read_str("KAFKA_SSL_KEY_PASSWORD", None),
}
