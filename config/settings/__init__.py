"""Django settings, read from the environment with `config.environment`.

core        Django itself: database, security, logging and Celery
api         the REST API, recipient authentication and CORS
network     the private hosts and the proxies of outgoing HTTP requests
providers   connections to SMTP, SMS, Telegram and Kafka
apps        publishing, notifications, CRM ingest, retention and monitoring
"""

# ruff: noqa: F403
import django_stubs_ext

from config.settings.api import *
from config.settings.apps import *
from config.settings.core import *
from config.settings.network import *
from config.settings.providers import *

django_stubs_ext.monkeypatch()
