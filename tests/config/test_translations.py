import shutil
import subprocess
import sys

from babel.messages.pofile import read_po
from django.conf import settings

from ops.demo.servers.process import UnavailableError
from tests.support.availability import skip_if_unavailable

SOURCE_DIRECTORIES = (
    "config",
    "crm_ingest",
    "notifications",
    "ops",
    "outbound",
    "publishing",
    "templates",
)
CATALOG_PATH = "locale/ru/LC_MESSAGES/django.po"


def test_russian_catalog_is_complete(tmp_path, monkeypatch):
    with skip_if_unavailable():
        if not shutil.which("xgettext"):
            raise UnavailableError("gettext is not installed: sudo apt-get install gettext")
    for name in SOURCE_DIRECTORIES:
        ignore = shutil.ignore_patterns("__pycache__", "static")
        shutil.copytree(settings.BASE_DIR / name, tmp_path / name, ignore=ignore)
    (tmp_path / "config/locale").rename(tmp_path / "locale")
    command = [sys.executable, "-m", "django", "makemessages", "--locale", "ru"]
    monkeypatch.delenv("DJANGO_SETTINGS_MODULE")
    subprocess.run(command, cwd=tmp_path, check=True)

    with (tmp_path / CATALOG_PATH).open("rb") as file:
        messages = [message for message in read_po(file) if message.id]

    def is_translated(message):
        return not message.fuzzy and all(
            message.string if message.pluralizable else [message.string]
        )

    assert len(messages) > 500
    assert [message.id for message in messages if not is_translated(message)] == []
