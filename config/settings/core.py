"""Settings of Django itself: the database, applications, security, logging and Celery."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

import environ

from config import environment as env
from config.logging import configure_logging

BASE_DIR = Path(__file__).resolve().parents[2]


def _parse_site_url(text: str) -> str:
    parts = urlsplit(env.parse_url(text))
    if parts.path.strip("/") or parts.query or parts.username:
        raise ValueError("expected only a scheme and a host, such as https://vestnik.example.com")
    return f"{parts.scheme}://{parts.netloc}"


def _parse_database_url(text: str) -> dict[str, Any]:
    if not text.startswith(("postgres://", "postgresql://")):
        raise ValueError("expected a URL such as postgres://user:password@host/name")
    try:
        database: dict[str, Any] = environ.Env.db_url_config(text)
    except ValueError:
        raise ValueError("cannot read the port; percent-encode the password") from None
    if not database["NAME"]:
        raise ValueError("the URL names no database")
    # Without these, a server that becomes unreachable blocks a process for hours.
    timeouts = {"connect_timeout": 5, "keepalives_idle": 15, "tcp_user_timeout": 30_000}
    # Only `execute_prepared` prepares statements: the ORM binds parameters on the client.
    defaults = {"application_name": "vestnik", "prepare_threshold": 2, **timeouts}
    return database | {"OPTIONS": defaults | database.get("OPTIONS", {})}


def _parse_time_zone(text: str) -> str:
    if text not in available_timezones():
        raise ValueError("expected a zone name such as Europe/Moscow")
    return text


def _parse_broker_url(text: str) -> str:
    if text.startswith("memory:"):
        raise ValueError("beat would run nothing on the in-memory broker")
    return text


# Database

DATABASES = {
    "default": env.read_required(
        "DATABASE_URL", _parse_database_url, hint="Use postgres://user:password@host/name."
    )
}
# All processes share one environment, but only the web process uses a pool. A worker keeps one
# connection per thread.
_is_web = "config.asgi" in sys.modules
if (_pool_size := env.read_int("DATABASE_POOL_SIZE", 10, minimum=0)) and _is_web:
    DATABASES["default"]["OPTIONS"]["pool"] = {"min_size": 1, "max_size": _pool_size, "timeout": 10}
    DATABASES["default"]["CONN_HEALTH_CHECKS"] = True

# Site and applications

SITE_URL = env.read_required(
    "SITE_URL", _parse_site_url, hint="Use the address that people open in a browser."
)
DEBUG = env.read_bool("DEBUG", False)

INSTALLED_APPS = [
    "ops",
    "publishing",
    "crm_ingest",
    "notifications",
    "outbound",
    "ops.apps.VestnikAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "corsheaders",
    "django_celery_beat",
    "django_filters",
    "django_prose_editor",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "pgtrigger",
    "rest_framework",
    "rest_framework.authtoken",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "corsheaders.middleware.CorsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "config.middleware.BrowserTimeZoneMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
_local_cache = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
CACHES = {
    "default": _local_cache,
    "limits": {**_local_cache, "LOCATION": "limits", "OPTIONS": {"MAX_ENTRIES": 50_000}},
}
ROOT_URLCONF = "config.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Localization, files and logging

LANGUAGES = [("ru", "Русский"), ("en", "English")]
LANGUAGE_CODE = env.read_choice("LANGUAGE_CODE", ("ru", "en"), "en")
LOCALE_PATHS = [BASE_DIR / "config" / "locale"]
TIME_ZONE = env.read_optional("TIME_ZONE", _parse_time_zone, "Europe/Moscow")

# Static files are served directly from the installed packages, so there is no collectstatic step.
STATIC_URL = "/static/"
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_USE_MANIFEST = False
MEDIA_ROOT = env.read_optional("MEDIA_ROOT", Path, Path.cwd() / "media")

LOGGING = configure_logging(
    level=env.read_choice("LOG_LEVEL", ("DEBUG", "INFO", "WARNING", "ERROR"), "INFO"),
    log_format=env.read_choice("LOG_FORMAT", ("json", "console"), None),
)

# Security

SECRET_KEY = env.read_required(
    "SECRET_KEY", env.parse_secret, hint="Make one with: openssl rand -hex 32"
)
SECRET_KEY_FALLBACKS = env.read_list("SECRET_KEY_FALLBACKS")
RETIRED_SECRET_KEYS = env.read_list("RETIRED_SECRET_KEYS")

_site = urlsplit(SITE_URL)
ALLOWED_HOSTS = [_site.netloc.removesuffix(f":{_site.port}"), "localhost", "127.0.0.1"]
CSRF_FAILURE_VIEW = "ops.admin.errors.csrf_failure_view"
CSRF_TRUSTED_ORIGINS = [SITE_URL]

# uvicorn takes the scheme and the client's address from the headers of a trusted proxy.
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _site.scheme == "https"
# Health probes and metric scrapes connect directly, bypassing the proxy that terminates TLS.
SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if SECURE_SSL_REDIRECT else 0
# These checks require HSTS for subdomains and preload lists, which would affect other sites.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

LOGIN_URL = "admin:login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
PASSWORD_RESET_TIMEOUT = 2 * 3600
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]

# Lock out a username and IP address pair. The address alone would lock out a whole office or
# proxy, and the username alone would let anyone lock out any user.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_CALLABLE = "ops.accounts.passwords.lockout_view"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False

# Celery

# The default broker is the application's own database.
_database_address = env.read_str("DATABASE_URL", "").partition("://")[2]
CELERY_BROKER_URL = env.read_optional(
    "CELERY_BROKER_URL", _parse_broker_url, f"sqla+postgresql+psycopg://{_database_address}"
)
CELERY_BEAT_SCHEDULER = "ops.scheduling.scheduler:Scheduler"
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_CONCURRENCY = 2
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
