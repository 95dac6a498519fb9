"""Settings of the HTTP API: rate limits, the OpenAPI schema, recipient authentication and CORS."""

from datetime import timedelta
from urllib.parse import urlsplit

from config import environment as env


def _parse_shared_secret(text: str) -> str:
    if text.startswith(("-----BEGIN", "ssh-", "{")):
        raise ValueError("expected a shared secret; for a public key, set JWT_JWKS_URL")
    return text


def _parse_origin(text: str) -> str:
    """Return `text` normalized as a browser sends it in the Origin header."""
    parts = urlsplit(env.parse_url(text.lower()))
    if parts.path.strip("/") or parts.query or parts.username or "*" in text:
        raise ValueError("expected only schemes and hosts, such as https://crm.example.com")
    host = parts.netloc.removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host.encode('idna').decode()}"


def _parse_origins(text: str) -> list[str]:
    return [_parse_origin(item) for item in env.parse_list(text)]


# REST framework. A rate of 0 disables the limit.

API_RATE_PER_MINUTE = env.read_int("API_RATE_PER_MINUTE", 3000, minimum=0)
API_PUBLIC_RATE_PER_MINUTE = env.read_int("API_PUBLIC_RATE_PER_MINUTE", 600, minimum=0)
DATA_UPLOAD_MAX_MEMORY_SIZE = 2560 * 1024

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["config.common.api.policies.ModelPermissions"],
    "DEFAULT_THROTTLE_CLASSES": ["config.common.api.policies.CallerThrottle"],
    "DEFAULT_PARSER_CLASSES": ["config.common.api.policies.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "config.common.api.policies.IdCursorPagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "config.common.api.errors.handle_exception",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS: dict[str, object] = {
    "TITLE": "Vestnik API",
    "VERSION": "1",
    "DESCRIPTION": (
        "Staff and servers send `Authorization: Token KEY`, with a key from the admin's menu. "
        "Recipients send `Authorization: Bearer JWT`. Every error is `{code, detail, errors}`."
    ),
    "TAGS": [
        {"name": "articles", "description": "Write, review and approve."},
        {"name": "publications", "description": "One revision on one destination."},
        {"name": "destinations", "description": "The outside services."},
        {"name": "contacts", "description": "Who can be notified, and where."},
        {"name": "inbox", "description": "A recipient's own notifications and settings."},
    ],
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "COMPONENT_SPLIT_REQUEST": True,
    # Enums stay inline: the default hook names them by field, and several fields are named `kind`.
    "POSTPROCESSING_HOOKS": [
        "config.common.api.schema.add_summaries",
        "config.common.api.schema.add_error_responses",
    ],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "/static/vestnik/logo.svg",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

# Recipients: authentication, and the origins that may embed the bell

JWT_SECRET = env.read_optional("JWT_SECRET", _parse_shared_secret, "")
JWT_JWKS_URL = env.read_url("JWT_JWKS_URL", "")
JWT_AUDIENCE = env.read_str("JWT_AUDIENCE", None)
JWT_ISSUER = env.read_str("JWT_ISSUER", None)

CORS_ALLOWED_ORIGINS: list[str] = env.read_optional("CORS_ALLOWED_ORIGINS", _parse_origins, [])
# Only the recipient's API and the bell's markup are cross-origin, and never with cookies.
CORS_URLS_REGEX = r"^/(api/v1/inbox/.*|inbox/bell/)$"
CORS_ALLOW_METHODS = ["GET", "POST", "PATCH", "DELETE"]
CORS_ALLOW_HEADERS = ["Authorization", "Content-Type", "Last-Event-ID", "Cache-Control"]
CORS_PREFLIGHT_MAX_AGE = 7200
INBOX_LINK_LIFETIME = timedelta(hours=env.read_int("INBOX_LINK_LIFETIME_HOURS", 12, minimum=1))
STREAMS_PER_RECIPIENT = env.read_int("STREAMS_PER_RECIPIENT", 200, minimum=1)
STREAM_KEEP_ALIVE_SECONDS = env.read_int("STREAM_KEEP_ALIVE_SECONDS", 20, minimum=1)
