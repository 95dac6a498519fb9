import re

import pytest
from django.conf import settings

README = settings.BASE_DIR / "README.md"
CHANGELOG = settings.BASE_DIR / "CHANGELOG.md"
DOCS = sorted((settings.BASE_DIR / "docs").rglob("*.md"))


def get_links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, CHANGELOG, *DOCS], ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in get_links(page):
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in get_anchors(target)


def test_readme_lists_every_page():
    assert {README.parent / name for name, _ in get_links(README)} >= set(DOCS)


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_source_paths_exist(page):
    packages = "config|crm_ingest|notifications|ops|outbound|publishing|templates|tests"
    paths = set(re.findall(rf"`((?:{packages})/[\w./-]*)`", page.read_text()))
    paths.discard("publishing/destinations/board.py")  # The reader creates this example.
    assert [path for path in paths if not (settings.BASE_DIR / path).exists()] == []
