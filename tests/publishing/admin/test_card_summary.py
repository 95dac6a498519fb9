"""The card, the list's badges and the home page claim only what is known."""

from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from ops.demo.servers import http_responses
from publishing import actions
from publishing.admin.badges import BADGE_PREFETCHES, render_destination_badges
from publishing.admin.card import build_article_status
from publishing.delivery.recovery import mark_unpublished_articles_in_doubt
from publishing.models import Article
from tests.support.publishing import reload_row


def publish_with_blog_response(publishing, response):
    """Publish on `site`, and return the publication on `blog`, which replies with `response`."""
    blog = publishing.create_destination("blog")
    publishing.receiver.responses.set_default(
        response, when=lambda request: request.path == "/blog"
    )
    _site_publication, publication = publishing.approve(
        publishing.create_article(destinations=[publishing.site, blog])
    )
    publishing.dispatch()
    return publication


def create_rejected_destination(publishing):
    return publish_with_blog_response(publishing, http_responses.reject_request())


def create_dismissed_destination(publishing):
    return publishing.apply_decision("dismiss", create_rejected_destination(publishing))


def create_abandoned_destination(publishing):
    publication = publish_with_blog_response(publishing, http_responses.reset_connection())
    return publishing.apply_decision("abandon", publication)


def create_added_destination(publishing):
    publication = publishing.create_sent_publication()
    destinations = [publishing.site, publishing.create_destination("blog")]
    actions.edit_article(publishing.editor, publication.article, {"destinations": destinations})
    return publication


def create_restored_destination(publishing):
    publication = create_added_destination(publishing)
    mark_unpublished_articles_in_doubt()
    return publication


def create_unapproved_correction(publishing):
    publication = publishing.create_sent_publication()
    actions.edit_article(publishing.editor, publication.article, {"title": "Исправлено"})
    return publication


def create_rejected_update(publishing):
    update = publishing.approve_new_revision(publishing.create_sent_publication())
    publishing.receiver.responses.enqueue(http_responses.reject_request())
    publishing.dispatch()
    return update


def create_dismissed_update(publishing):
    return publishing.apply_decision("dismiss", create_rejected_update(publishing))


def create_abandoned_update(publishing):
    update = publishing.approve_new_revision(publishing.create_sent_publication())
    publishing.receiver.responses.enqueue(http_responses.reset_connection())
    publishing.dispatch()
    return publishing.apply_decision("abandon", update)


def create_rejected_retry(publishing):
    publication = publishing.create_unknown_publication(live=True)
    publishing.apply_decision("retry", publication)
    publishing.receiver.responses.enqueue(http_responses.reject_request("Такая запись уже есть"))
    publishing.dispatch()
    return publication


def create_queued_retry(publishing):
    return publishing.apply_decision("retry", publishing.create_unknown_publication())


def create_scheduled_on_inactive(publishing):
    publish_at = timezone.now() + timedelta(days=1)
    publication = publishing.create_approved_publication(publish_at=publish_at)
    publishing.configure_site(is_active=False)
    return publication


def create_correction_on_inactive(publishing):
    publication = create_unapproved_correction(publishing)
    publishing.configure_site(is_active=False)
    return publication


# The function that creates the situation: the summary, a text on the card and a badge in the list.
SITUATIONS = {
    create_rejected_destination: ("partial", "Not published on “blog”", "blog: Refused"),
    create_dismissed_destination: ("partial", "untick this destination", "blog: Not published"),
    create_added_destination: ("partial", "Approve the article to send it here", "blog site:"),
    create_abandoned_destination: ("in_doubt", "only a senior editor", "blog: May be live"),
    create_restored_destination: ("in_doubt", "may already be live on “blog”", "blog: May be live"),
    create_rejected_retry: ("in_doubt", "Такая запись уже есть", "site: May be live"),
    create_abandoned_update: ("in_doubt", "approve the article again", "site: Earlier revision"),
    create_unapproved_correction: ("outdated", "Approve revision 2", "site: Earlier revision"),
    create_rejected_update: ("outdated", "Not updated on “site”", "site: Refused"),
    create_dismissed_update: ("outdated", "Approve revision 2", "site: Earlier revision"),
    create_correction_on_inactive: ("outdated", "Untick it and save", "site: Earlier revision"),
    create_queued_retry: ("waiting", "An earlier attempt may have arrived", "site: Waiting"),
    create_scheduled_on_inactive: ("on_hold", "put it back in use", "site: On hold"),
}


@pytest.mark.parametrize("create_situation", SITUATIONS)
def test_card_and_badges_match_situation(
    publishing, editor, create_situation, django_assert_num_queries
):
    summary, card_text, badge_text = SITUATIONS[create_situation]
    page = editor.open_article(create_situation(publishing).article)
    assert f'data-summary="{summary}"' in page.html
    assert 'class="card tone-success"' not in page.html
    assert card_text in page.text

    article = Article.objects.prefetch_related(*BADGE_PREFETCHES).get()
    with django_assert_num_queries(0):
        assert badge_text in strip_tags(render_destination_badges(article))


def test_deselecting_rejected_destination_is_done(publishing, editor):
    page = editor.open_article(create_rejected_destination(publishing).article)
    assert 'data-summary="done"' in page.submit(destinations=[publishing.site.pk]).html


def test_rejected_retry_is_confirmed_on_card(publishing, receiver, editor):
    publication = create_rejected_retry(publishing)
    assert "site: May be live." in editor.open("/admin/").text
    page = editor.open_article(publication.article)
    assert "Not published" not in page.text
    assert "approve" not in page.intents

    page = page.click("It is published").submit(**{f"url_{publication.pk}": receiver.posts[0].url})
    assert 'data-summary="done"' in page.html
    assert page.links["Open the post ↗"] == receiver.posts[0].url


def test_inactive_destination_is_not_listed_as_scheduled(publishing, editor):
    article = create_scheduled_on_inactive(publishing).article
    text = editor.open("/admin/").text
    assert "site: This destination is not in use" in text
    assert "Scheduled" not in text

    editor.open_article(article).click("Cancel").submit()
    assert "not in use" not in editor.open("/admin/").text


def test_editor_can_approve_beside_destination_in_doubt(publishing):
    article = create_abandoned_destination(publishing).article
    card = build_article_status(reload_row(article), publishing.editor)
    assert (card.can_approve, card.can_approve_after_edit) == (False, True)

    actions.edit_article(publishing.editor, article, {"title": "Исправлено"})
    assert build_article_status(reload_row(article), publishing.editor).can_approve
