import re
import runpy
from collections import Counter

import pytest
from django.conf import settings

from config import environment

SETTINGS_PAGE = settings.BASE_DIR / "docs/reference/settings.md"
OTHER_PROGRAMS_HEADING = "## Read by other programs"


def find_documented_names(text):
    return re.findall(r"^\| `([A-Z0-9_]+)` \|", text, re.MULTILINE)


@pytest.fixture
def variable_names(monkeypatch):
    names, read_optional = set(), environment.read_optional

    def record_and_read(name, parse, default):
        names.add(name)
        return read_optional(name, parse, default)

    monkeypatch.setattr(environment, "read_optional", record_and_read)
    for module in (settings.BASE_DIR / "config" / "settings").glob("[!_]*.py"):
        runpy.run_path(module)
    return names


def test_documented_settings_match_source(variable_names):
    assert (
        set(find_documented_names(SETTINGS_PAGE.read_text().partition(OTHER_PROGRAMS_HEADING)[0]))
        == variable_names
    )


def test_settings_documented_once():
    counts = Counter(find_documented_names(SETTINGS_PAGE.read_text()))

    assert [name for name, count in counts.items() if count > 1] == []
