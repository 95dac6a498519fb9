"""An article that is published to more than one destination."""

from collections import Counter

import pytest
from django.core.exceptions import ValidationError

from ops.demo.servers import http_responses
from publishing import actions
from publishing.admin.card import StatusSummary, build_article_status
from tests.support.publishing import get_publish_state, reload_row


def test_retry_affects_one_destination(publishing, receiver):
    destinations = [
        publishing.site,
        publishing.create_destination("refusing"),
        publishing.create_destination("silent", timeout_seconds=1),
    ]
    receiver.responses.set_default(
        http_responses.reject_request("Нет рубрики"),
        when=lambda request: request.path == "/refusing",
    )
    receiver.responses.set_default(
        http_responses.never_respond(), when=lambda request: request.path == "/silent"
    )
    article = publishing.create_article(destinations=destinations)
    publications = publishing.approve(article)
    publishing.dispatch()
    assert [get_publish_state(publication) for publication in publications] == [
        "published",
        "rejected",
        "unknown",
    ]
    card = build_article_status(reload_row(article), publishing.senior)
    assert (get_publish_state(article), card.summary) == ("unknown", StatusSummary.DECISION)
    assert [status.publication for status in card.rejections] == [publications[1]]

    receiver.responses.clear()
    actions.save_destination(publishing.manager, {"timeout_seconds": 30}, destinations[2])
    publishing.apply_decision("retry", publications[2])
    publishing.dispatch()
    paths = Counter(request.path for request in receiver.request_log)
    assert paths == {"/site": 1, "/refusing": 1, "/silent": 2}
    assert get_publish_state(article) == "rejected"

    assert publishing.approve(article) == [publications[1]]
    publishing.dispatch()
    assert get_publish_state(article) == "published"
    assert len(receiver.posts) == 3
    assert len(receiver.request_log) == 5


def test_linking_destination_waits_for_source(publishing, receiver):
    channel = publishing.create_destination("channel", link_from=publishing.site)
    with pytest.raises(ValidationError, match="choose that one too"):
        publishing.create_approved_publication(destinations=[channel])
    site_publication = publishing.create_unknown_publication(
        live=True, destinations=[publishing.site, channel]
    )
    assert len(receiver.request_log) == 1
    publishing.apply_decision("confirm_published", site_publication, url=receiver.posts[0].url)
    publishing.dispatch()
    assert receiver.posts[1].data["link"] == receiver.posts[0].url


def test_link_cycle_is_refused(publishing):
    with pytest.raises(ValidationError, match="each other"):
        publishing.configure_site(
            link_from=publishing.create_destination("channel", link_from=publishing.site)
        )


def test_inactive_destination_is_refused(publishing):
    article = publishing.create_article()
    publishing.configure_site(is_active=False)
    for operation in (publishing.create_article, lambda: publishing.approve(article)):
        with pytest.raises(ValidationError, match="no longer in use"):
            operation()
