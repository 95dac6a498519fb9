"""Django settings for the peers, tuned for their highest measured throughput."""

import gc
import logging
import os
from urllib.parse import urlsplit

_database = urlsplit(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _database.path.lstrip("/"),
        "USER": _database.username,
        "PASSWORD": _database.password,
        "HOST": _database.hostname,
        "PORT": _database.port,
        "OPTIONS": {"server_side_binding": True, "prepare_threshold": 5},
    }
}
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "generic_notifications",
    "post_office",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates"}]
SECRET_KEY = os.environ["SECRET_KEY"]
USE_I18N = False

DEFAULT_FROM_EMAIL = "Vestnik <noreply@example.com>"
EMAIL_HOST = "127.0.0.1"
EMAIL_PORT = int(os.environ.get("SINK_PORT", "0"))
POST_OFFICE = {
    "BATCH_SIZE": int(os.environ.get("BATCH_SIZE", "1000")),
    "THREADS_PER_PROCESS": int(os.environ.get("THREADS", "1")),
    "LOG_LEVEL": 0,
    "SENDING_ORDER": ["id"],  # Uses the primary key index, so no batch needs a sort.
}

logging.disable(logging.INFO)
gc.set_threshold(100_000)  # The same threshold as `consume_crm`.
