"""Which staff members are notified of reviews, rejections and unknown results."""

import pytest

from notifications.models import Notification, Template
from ops.demo.servers import http_responses
from publishing import actions
from tests.support.factories import StaffFactory
from tests.support.publishing import get_publish_state


def test_review_notifies_seniors_once(publishing):
    StaffFactory(role="Senior editor", is_active=False)
    article = publishing.create_article()
    for _ in range(2):
        actions.submit_for_review(publishing.editor, article, revision=1, note="До обеда")
    assert publishing.get_notified_staff("ReviewRequested") == [publishing.senior]
    email = Notification.objects.get(channel="email")
    assert (email.address, email.deep_link) == (publishing.senior.email, article.admin_url)
    assert "До обеда" in email.body


def test_review_falls_back_to_editors(publishing):
    actions.submit_for_review(publishing.senior, publishing.create_article(), revision=1)
    assert publishing.get_notified_staff("ReviewRequested") == [publishing.editor]


def test_rejection_notifies_author_and_approver(publishing, receiver):
    approver, _other_editor = StaffFactory(), StaffFactory()
    receiver.responses.enqueue(http_responses.reject_request("Нет рубрики"))
    publishing.approve(publishing.create_article(), approver)
    publishing.dispatch()
    assert set(publishing.get_notified_staff("PublicationRefused")) == {publishing.editor, approver}
    assert all("Нет рубрики" in notification.body for notification in Notification.objects.all())


def test_credentials_fault_notifies_managers(publishing):
    publishing.create_sent_publication(http_responses.respond_with(401))
    assert set(publishing.get_notified_staff("PublicationRefused")) == {
        publishing.editor,
        publishing.manager,
    }


def test_unknown_notifies_approver_and_seniors(publishing):
    StaffFactory()
    publishing.create_unknown_publication()
    assert set(publishing.get_notified_staff("PublicationNeedsDecision")) == {
        publishing.editor,
        publishing.senior,
    }


def test_repeated_ask_senior_notifies_once(publishing):
    publication = publishing.create_unknown_publication()
    for _ in range(2):
        publishing.apply_decision(
            "ask_senior", publication, publishing.editor, note="На сайте её нет"
        )
    email = Notification.objects.get(channel="email", body__contains="На сайте её нет")
    assert email.address == publishing.senior.email


def test_missing_template_keeps_transition(publishing):
    Template.objects.all().delete()
    publication = publishing.create_sent_publication(http_responses.reject_request())
    assert get_publish_state(publication) == "rejected"


@pytest.mark.parametrize("language", ["en", "ru"])
def test_staff_locale_follows_language_code(publishing, settings, language):
    settings.LANGUAGE_CODE = language
    senior = StaffFactory(role="Senior editor")

    publishing.create_unknown_publication()

    notifications = Notification.objects.filter(recipient_id=senior.contact.pk)
    assert {notification.locale for notification in notifications} == {language}
