import pytest
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import PermissionDenied
from django.urls import reverse

from crm_ingest.dead_letters import dismiss_dead_letters
from crm_ingest.models import DeadLetter, Receipt
from crm_ingest.replay import replay_dead_letters
from crm_ingest.sources.record import Record
from tests.support.crm_events import (
    EMPTY_GUID,
    build_members,
    build_raw_record,
    build_record,
    get_dead_letter_statuses,
    get_notified_users,
    ingest_batch,
    make_user_id,
)

pytestmark = pytest.mark.django_db

DEAD_LETTERS_URL = "/admin/crm_ingest/deadletter/"
RECEIPTS_URL = "/admin/crm_ingest/receipt/"


@pytest.fixture
def operator(client):
    user = User.objects.create_user("operator", is_staff=True)
    user.groups.add(Group.objects.get(name="Notification operator"))
    client.force_login(user)
    return user


def get_detail_url(row):
    return reverse(f"admin:crm_ingest_{row._meta.model_name}_change", args=[row.pk])


def test_list_groups_by_cause(client, operator, dead_letters):
    for index in (1, 2):
        ingest_batch(build_record(Members=[*build_members(*range(index)), {"UserId": EMPTY_GUID}]))
    groups = client.get(DEAD_LETTERS_URL).context["cause_groups"]
    assert [(group["cause_label"], group["count"]) for group in groups] == [
        ("There is no active DealCreated template in ru.", 3),
        ("Members.UserId is empty.", 2),
        ("Amount is missing.", 1),
    ]
    rows = client.get(DEAD_LETTERS_URL + groups[1]["url"]).context["cl"].result_list
    assert [row.get_reason_display() for row in rows] == [
        "Members[2].UserId is empty.",
        "Members[1].UserId is empty.",
    ]


def test_list_shows_grouping_limit(client, operator, dead_letters, monkeypatch):
    monkeypatch.setattr("crm_ingest.admin.dead_letters.MAX_GROUPED_ROWS", 2)
    assert "Only the newest 2 are counted." in client.get(DEAD_LETTERS_URL).text


def test_reasons_shown_in_russian(client, operator, dead_letters):
    def get_page(url):
        return client.get(url, headers={"Accept-Language": "ru"}).text

    ingest_batch(build_record(ExpiresAt="soon"))

    assert (
        get_page(DEAD_LETTERS_URL).count("Нет действующего шаблона DealCreated для языка ru.") == 4
    )
    assert "Нет поля Amount." in get_page(get_detail_url(dead_letters[3]))
    receipt_page = get_page(get_detail_url(Receipt.objects.get()))
    assert "дата в формате ISO 8601. Поле пропущено." in receipt_page


def test_replay_all_requires_confirmation(client, operator, dead_letters):
    url = f"{DEAD_LETTERS_URL}?code__exact=NTF_TEMPLATE_NOT_RESOLVED"
    form = {"action": "replay_selected", "select_across": 1, "_selected_action": dead_letters[0].pk}

    assert "1\xa0week, 3\xa0days" in client.post(url, form).text
    assert not get_notified_users()
    assert "Replayed: 3." in client.post(url, form | {"confirmed": "yes"}, follow=True).text

    assert len(get_notified_users()) == 3
    assert DeadLetter.objects.filter(handled_by=operator).count() == 3


def test_dismiss_affects_only_selected(client, operator, dead_letters):
    selected_ids = [dead_letters[0].pk, dead_letters[3].pk]
    form = {"action": "dismiss_selected", "_selected_action": selected_ids, "confirmed": "yes"}
    client.post(DEAD_LETTERS_URL, form)
    assert get_dead_letter_statuses() == ["dismissed", "waiting", "waiting", "dismissed"]


def test_replay_requires_permission(client, operator, dead_letters):
    url = get_detail_url(dead_letters[0])
    assert "replay_selected" in client.get(url).text
    operator.groups.clear()
    assert client.get(url).status_code == 403
    operator.user_permissions.add(Permission.objects.get(codename="view_deadletter"))
    response = client.get(url)
    assert response.status_code == 200
    assert "replay_selected" not in response.text

    form = {"action": "replay_selected", "_selected_action": dead_letters[0].pk, "confirmed": "yes"}
    client.post(DEAD_LETTERS_URL, form)
    for operation in (replay_dead_letters, dismiss_dead_letters):
        with pytest.raises(PermissionDenied):
            operation(DeadLetter.objects.all(), operator)
    assert get_dead_letter_statuses() == ["waiting"] * 4


def test_raw_record_is_escaped(client, operator):
    ingest_batch(build_raw_record(b"<script>\xff\0", headers=[("<b>", b"<i>")]))
    page = client.get(get_detail_url(DeadLetter.objects.get())).text
    assert r"&lt;script&gt;\xff\x00" in page
    assert "&lt;b&gt;: &lt;i&gt;" in page


def test_contact_record_requires_permission(client, operator, settings):
    settings.CONTACTS_TOPIC = "contacts"
    ingest_batch(Record("contacts", b'{"Email": "one@example.com"}'))
    url = get_detail_url(DeadLetter.objects.get())
    assert "one@example.com" not in client.get(url).text
    operator.user_permissions.add(Permission.objects.get(codename="view_personal_data"))
    assert "one@example.com" in client.get(url).text


def test_search_by_user_id(client, operator, dead_letters):
    def search_rows(url, term):
        return client.get(url, {"q": term}).context["cl"].result_list

    user_id = make_user_id(3)
    ingest_batch(
        build_record("deal-completed", Members=build_members(3), ChangedByUserId=str(user_id)),
        build_record(),
    )

    assert search_rows(DEAD_LETTERS_URL, user_id) == [dead_letters[2]]
    assert search_rows(DEAD_LETTERS_URL, "not an id") == []
    receipt = Receipt.objects.get(outcome="no-recipients")
    assert search_rows(RECEIPTS_URL, user_id) == [receipt]
    assert "It was their own action." in client.get(get_detail_url(receipt)).text


@pytest.mark.parametrize(
    ("bot_token", "expected"),
    [("", "The channel has no provider."), ("1:key", "They have not linked Telegram.")],
)
def test_receipt_shows_telegram_skip_reason(admin_client, settings, bot_token, expected):
    settings.TELEGRAM_BOT_TOKEN = bot_token
    ingest_batch(build_record("deal-created"))

    page = admin_client.get(f"{RECEIPTS_URL}{Receipt.objects.get().pk}/change/").text

    assert f"<strong>Telegram.</strong> {expected}" in page
    assert "<dt>Message id</dt>" in page
