import re
from pathlib import Path

import pytest
import uvloop
from django.core.exceptions import ValidationError

from ops.demo.servers import http_responses
from outbound.clients.telegram import CANNOT_POST, ENTITIES_TOO_LONG, INVALID_TOKEN, BotClient
from outbound.models import Heartbeat
from outbound.telemetry.heartbeat import update_heartbeat
from publishing import actions
from publishing.delivery.payloads import render_preview
from publishing.destinations.telegram.adapter import LINK_MISSING
from publishing.models import Publication
from tests.support.admin_client import AdminClient
from tests.support.api_client import ApiClient
from tests.support.publishing import get_publish_state, reload_row

WAITING_FOR_LINK = "It waits for the post that it links to."
CASES_DIRECTORY = Path(__file__).parents[2] / "cases"


@pytest.fixture
def create_channel(publishing, telegram):
    def create_channel(chat="@novosti", **values):
        values |= {"name": "Канал", "kind": "telegram", "chat": chat, "bot_token": telegram.token}
        return actions.save_destination(publishing.manager, values)

    telegram.add_channel("novosti")
    return create_channel


def approve_teaser(publishing, channel, **changes):
    """Approve an article for the site and `channel`, and return the channel's publication."""
    article = publishing.create_article(destinations=[publishing.site, channel], **changes)
    return publishing.approve(article)[1]


def test_teaser_waits_for_link(publishing, receiver, telegram, create_channel):
    update_heartbeat(Heartbeat.Process.DISPATCHER)
    receiver.responses.enqueue(http_responses.reset_connection(accept=True))
    teaser = approve_teaser(
        publishing, create_channel(link_from=publishing.site), title="Парк", summary="Что & где"
    )
    publishing.dispatch()
    card = AdminClient(publishing.editor).open_article(teaser.article, "card")
    rows = dict(re.findall(r"<strong>(site|Канал)</strong>(.*?)</li>", card.html, re.DOTALL))
    assert [name for name, row in rows.items() if WAITING_FOR_LINK in row] == ["Канал"]
    assert telegram.messages == []

    unknown_publication = Publication.objects.get(publish_state="unknown")
    publishing.apply_decision(
        "confirm_published", unknown_publication, url="https://example.com/%D0%BF/?a=1&b=2"
    )
    publishing.dispatch()
    (message,) = telegram.messages
    assert message.text == "Парк\n\nЧто & где\n\nhttps://example.com/п/?a=1&b=2"
    assert message.links == ["https://example.com/%D0%BF/?a=1&b=2"]


def test_teaser_defaults_to_first_paragraph(publishing, telegram, create_channel):
    channel = create_channel(link_from=publishing.site)
    teaser = approve_teaser(
        publishing, channel, title="Парк", body=f"<p>Раз.</p><p>{'Два. ' * 5000}</p>"
    )
    expected = "Парк\n\nРаз.\n\n[the link to the post on “site”]"
    assert render_preview(teaser.revision, channel) == expected
    publishing.dispatch()
    assert telegram.messages[0].text.startswith("Парк\n\nРаз.\n\nhttp")


def test_longest_teaser_fits(publishing, receiver, telegram, create_channel):
    receiver.responses.enqueue(
        http_responses.respond_with(201, {"url": "https://example.com/".ljust(2000, "a")})
    )
    approve_teaser(
        publishing, create_channel(link_from=publishing.site), title="🎄" * 250, summary="🎄" * 1000
    )
    publishing.dispatch()
    assert telegram.messages[0].text.count("🎄") == 1250


def test_missing_link_is_requested(publishing, receiver, telegram, create_channel):
    receiver.responses.enqueue(http_responses.respond_with(204))
    teaser = approve_teaser(publishing, create_channel(link_from=publishing.site))
    publishing.dispatch()
    assert (reload_row(teaser).reason, telegram.messages) == (LINK_MISSING, [])
    with pytest.raises(ValidationError, match="gave no link"):
        publishing.approve(teaser.article)

    confirmation_page = (
        AdminClient(publishing.editor).open_article(teaser.article).click("Give the post's link")
    )
    field = f"url_{publishing.site.placements.get().publications.get().pk}"
    card = confirmation_page.submit(**{field: "https://example.com/park"})
    assert "Give the post's link" not in card.links
    assert (
        "no longer needed" in confirmation_page.submit(**{field: "https://example.com/stale"}).text
    )
    card.submit(intent="approve")
    publishing.dispatch()
    assert [message.links for message in telegram.messages] == [["https://example.com/park"]]
    assert len(receiver.request_log) == 1


def test_unused_link_is_not_requested(publishing):
    publication = publishing.create_sent_publication(http_responses.respond_with(204))
    assert ApiClient(publishing.editor).get(f"publications/{publication.pk}/")["decisions"] == []


@pytest.mark.parametrize("text", ["я" * 4093, "🎄" * 2046 + "я", "&amp;" * 4093])
def test_approval_enforces_length_limit(publishing, telegram, create_channel, text):
    article = {"title": "А", "destinations": [create_channel()]}
    publication = publishing.create_sent_publication(body=f"<p><b>{text}</b></p>", **article)
    assert publication.publish_state == "published"
    with pytest.raises(ValidationError, match="4097 / 4096"):
        publishing.create_approved_publication(body=f"<p>{text}!</p>", **article)
    assert len(telegram.request_log) == 1


def test_approval_enforces_entity_limit(publishing, create_channel):
    with pytest.raises(ValidationError, match="101 / 100"):
        publishing.create_approved_publication(
            body='<a href="https://example.com">a</a> ' * 100, destinations=[create_channel()]
        )


def test_approval_enforces_entity_bytes(publishing, telegram, create_channel):
    article = {"title": "А", "destinations": [create_channel()]}
    url = "https://example.com/".ljust(9472, "a")
    publishing.create_sent_publication(body=f'<a href="{url}">а</a>', **article)
    assert [message.links for message in telegram.messages] == [[url]]
    with pytest.raises(ValidationError, match="9501 / 9500"):
        publishing.create_approved_publication(body=f'<a href="{url}a">а</a>', **article)


def test_approval_enforces_markup_bytes(publishing, telegram, create_channel):
    article = {"title": "А", "destinations": [create_channel()]}
    link = f'<a href="https://example.com/?{"&amp;" * 6543}">'
    publishing.create_sent_publication(body=f"{link}abcdef</a>", **article)
    assert [len(message.markup.encode()) for message in telegram.messages] == [32_768]
    with pytest.raises(ValidationError, match="32769 / 32768"):
        publishing.create_approved_publication(body=f"{link}abcdefg</a>", **article)


@pytest.mark.parametrize(
    ("text", "description"),
    [
        (f'<a href="https://a.ru/{"a" * 9500}">a</a>', "ENTITIES_TOO_LONG"),
        ("<b></b>" * 4700 + "a", "text is too long"),
    ],
    ids=["entities", "markup"],
)
def test_fake_enforces_limits(telegram, text, description):
    chat = telegram.add_channel("novosti")
    bot = BotClient(telegram.token, telegram.url)
    response = uvloop.run(bot.call("sendMessage", chat_id=chat.id, text=text, parse_mode="HTML"))
    assert (response.outcome.message, telegram.messages) == (f"Bad Request: {description}", [])


@pytest.mark.parametrize(
    ("description", "reason"),
    [
        ("Bad Request: ENTITIES_TOO_LONG", ENTITIES_TOO_LONG),
        ("Bad Request: member list is inaccessible", CANNOT_POST),
        ("Logged out", INVALID_TOKEN),
    ],
)
def test_api_error_reason(publishing, telegram, create_channel, description, reason):
    body = {"ok": False, "description": description}
    telegram.responses.enqueue(http_responses.respond_with(400, body))
    assert actions.check_destination(publishing.manager, create_channel()).reason == reason


@pytest.mark.parametrize("cell", [r"<td>\1</td>", r"<td><p>\1</p></td>"])
def test_table_rows_become_lines(publishing, telegram, create_channel, cell):
    body = re.sub("<td>(.*?)</td>", cell, (CASES_DIRECTORY / "telegram-table.html").read_text())
    publishing.create_sent_publication(title="А", body=body, destinations=[create_channel()])
    assert telegram.messages[0].text == "А\n\nКомнат | Цена\n1 | 5 млн\n2 | 8 млн"


def test_preview_names_omissions(publishing, telegram, create_channel):
    channel = create_channel()
    image = '<img src="https://example.com/a.jpg" alt="Акция">'
    body = f'<p>1<sup>й</sup></p>{image}<a href="https://example.com/offer">{image}</a>'
    publication = publishing.create_sent_publication(title="А", body=body, destinations=[channel])
    assert render_preview(publication.revision, channel).splitlines()[:2] == [
        "⚠ Telegram cannot show images in the text. Images left out: 2.",
        "⚠ Telegram has no superscript or subscript. This is shown as ordinary text: й",
    ]
    (message,) = telegram.messages
    assert (message.text, message.links) == ("А\n\n1й\n\nАкция", ["https://example.com/offer"])
    assert telegram.request_log[0].json.keys() == {"chat_id", "text", "parse_mode"}


def test_unlinkable_teaser_url_is_text(publishing, receiver, telegram, create_channel):
    url = "http://intranet/".ljust(300, "a")
    receiver.responses.enqueue(http_responses.respond_with(201, {"url": url}))
    approve_teaser(publishing, create_channel(link_from=publishing.site))
    publishing.dispatch()
    assert telegram.messages[0].text.endswith(f"\n\n{url}")
    assert "link_preview_options" not in telegram.request_log[0].json


def test_unchanged_teaser_edit_succeeds(publishing, telegram, create_channel):
    teaser = approve_teaser(publishing, create_channel(link_from=publishing.site), summary="Кратко")
    publishing.dispatch()
    edited = publishing.approve(
        actions.edit_article(publishing.editor, teaser.article, {"body": "Иначе"})
    )[1]
    publishing.dispatch()
    assert get_publish_state(edited) == "published"
    assert [message.edits for message in telegram.messages] == [0]


def test_lost_edit_response_is_retried(publishing, telegram, create_channel):
    second = publishing.approve_new_revision(
        publishing.create_sent_publication(destinations=[create_channel()])
    )
    telegram.responses.enqueue(http_responses.reset_connection(accept=True))
    publishing.dispatch()
    publishing.advance_time(minutes=1)
    publishing.dispatch()
    assert get_publish_state(second) == "published"
    assert [message.edits for message in telegram.messages] == [1]


def test_edit_targets_original_channel(publishing, telegram, create_channel):
    channel = create_channel()
    first = publishing.create_sent_publication(destinations=[channel])
    telegram.add_channel("drugoi")
    actions.save_destination(publishing.manager, {"chat": "@drugoi"}, channel)
    publishing.approve_new_revision(first)
    publishing.dispatch()
    assert [(message.chat.username, message.edits) for message in telegram.messages] == [
        ("novosti", 1)
    ]


def test_remote_id_requires_same_channel(create_channel):
    adapter = create_channel().adapter
    assert adapter.remote_id_from("https://t.me/Novosti/7?single") == "@novosti/7"
    assert adapter.remote_id_from("https://t.me/drugoi/7") == ""


def test_private_channel_from_post_url(publishing, telegram, create_channel):
    channel_url = f"https://t.me/c/{str(telegram.add_channel('').id).removeprefix('-100')}"
    publication = publishing.create_sent_publication(
        destinations=[create_channel(f"{channel_url}/5")]
    )
    assert publication.placement.remote_url == f"{channel_url}/{telegram.messages[0].id}"


@pytest.mark.parametrize(
    "chat", ["Novosti", " @novosti", "t.me/novosti", "https://t.me/s/novosti/"]
)
def test_chat_is_normalized(create_channel, chat):
    assert create_channel(chat).options == {"chat": "@novosti"}


@pytest.mark.parametrize("chat", ["https://t.me/+AbCdEf", "Новости", "12345"])
def test_invalid_chat_is_rejected(create_channel, chat):
    with pytest.raises(ValidationError, match="@name"):
        create_channel(chat)


def test_duplicate_window_is_rejected(create_channel):
    with pytest.raises(ValidationError, match="does not drop duplicates"):
        create_channel(duplicate_window_seconds=3600)


def test_missing_bot_permission_reason(publishing, telegram, create_channel):
    telegram.add_channel("closed", can_post=False)
    channel = create_channel("@closed")
    assert actions.check_destination(publishing.manager, channel).reason == CANNOT_POST
    publication = publishing.create_sent_publication(destinations=[channel])
    assert "make it an administrator" in publication.explanation
