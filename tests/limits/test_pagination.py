import pytest

from notifications.templating.defaults import install_default_templates
from publishing import actions
from tests.limits.resource_limits import limit_resources
from tests.support.factories import ContactFactory, StaffFactory
from tests.support.recipients import API, SECRET, create_recipient_client, deliver_to_inbox


@pytest.fixture
def _create_articles(db):
    editor = StaffFactory()
    for _ in range(201):
        actions.create_article(editor, {"title": "Парк"})


@pytest.mark.usefixtures("_create_articles")
@limit_resources()
def test_article_page_size_is_capped(api):
    pages = [api.get("/api/v1/articles/", {"limit": size}).json() for size in (199, 200, 201)]

    assert [len(page["results"]) for page in pages] == [199, 200, 200]
    assert len(api.get(pages[-1]["next"]).json()["results"]) == 1


@pytest.fixture
def recipient_client(db, settings):
    settings.JWT_SECRET = SECRET
    install_default_templates()
    deliver_to_inbox(contact := ContactFactory(), times=201)
    return create_recipient_client(contact)


@limit_resources()
def test_inbox_rejects_oversized_page(recipient_client):
    assert len(recipient_client.get(API, {"limit": 200}).json()["results"]) == 200
    assert "200" in recipient_client.get(API, {"limit": 201}).json()["errors"]["limit"][0]
