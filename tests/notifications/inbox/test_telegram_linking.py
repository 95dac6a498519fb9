from datetime import timedelta

import pytest
from django.utils import timezone

from notifications.channels.telegram.bot import handle_update
from notifications.models import Contact
from tests.support.factories import create_notifications
from tests.support.recipients import API, create_recipient_client

URL = f"{API}telegram/"
CHAT_ID, OTHER_CHAT_ID = 5001, 5002


@pytest.fixture
def send_to_bot(telegram):
    def send_and_get_reply(chat_id, text):
        telegram.send_user_message(chat_id, text)
        return handle_update(telegram.updates[-1]).text

    return send_and_get_reply


def create_start_command(contact):
    bot_url, code = create_recipient_client(contact).post(URL).json()["url"].split("?start=")
    assert bot_url == "https://t.me/vestnik_sandbox_bot"
    return f"/start {code}"


def is_linked(contact):
    channels = create_recipient_client(contact).get(f"{API}settings/").json()["channels"]
    return next(channel["reachable"] for channel in channels if channel["name"] == "telegram")


def test_link_lifecycle_with_two_dispatchers(processes, telegram, anna, wait_until):
    dispatchers = [processes.start_command("dispatch", LOG_LEVEL="DEBUG") for _ in range(2)]
    command = create_start_command(anna)

    telegram.send_user_message(CHAT_ID, command)
    wait_until(lambda: telegram.get_messages_to(CHAT_ID))
    create_notifications(anna)
    wait_until(lambda: len(telegram.get_messages_to(CHAT_ID)) > 1)
    telegram.block_bot(CHAT_ID)
    wait_until(lambda: not is_linked(anna))

    greeting, notification = telegram.messages
    assert greeting.text.startswith("Connected.")
    assert notification.text.startswith(
        create_recipient_client(anna).get(API).json()["results"][0]["title"]
    )
    for dispatcher in dispatchers:
        dispatcher.stop()
        assert telegram.token not in dispatcher.output
        assert command.split()[1] not in dispatcher.output


def test_link_is_single_use(send_to_bot, anna):
    command = create_start_command(anna)

    assert send_to_bot(CHAT_ID, command).startswith("Connected.")
    assert "/stop" not in send_to_bot(OTHER_CHAT_ID, command)
    assert Contact.objects.get(pk=anna.pk).telegram_chat_id == str(CHAT_ID)


@pytest.mark.parametrize("cause", ["expiry", "replacement", "unlink", "deletion"])
def test_invalidated_link_is_rejected(send_to_bot, anna, time_machine, cause):
    command = create_start_command(anna)
    erased_fields = {"deleted": True, "full_name": "", "email": "", "phone": ""}
    {
        "expiry": lambda: time_machine.move_to(timezone.now() + timedelta(minutes=16)),
        "replacement": lambda: create_start_command(anna),
        "unlink": lambda: create_recipient_client(anna).delete(URL),
        "deletion": lambda: Contact.objects.update(**erased_fields),
    }[cause]()

    send_to_bot(CHAT_ID, command)

    assert not is_linked(anna)


def test_group_chat_is_ignored(telegram, anna):
    telegram.send_user_message(CHAT_ID, create_start_command(anna))
    telegram.updates[-1]["message"]["chat"]["type"] = "group"

    assert handle_update(telegram.updates[-1]) is None
    assert not is_linked(anna)


def test_stop_unlinks_only_that_chat(send_to_bot, anna, boris):
    unsynced_contact = Contact()
    assert send_to_bot(CHAT_ID, create_start_command(unsynced_contact)).startswith("Подключено")
    send_to_bot(CHAT_ID, create_start_command(anna))
    send_to_bot(OTHER_CHAT_ID, create_start_command(boris))

    send_to_bot(CHAT_ID, "/stop")

    assert [is_linked(contact) for contact in (unsynced_contact, anna, boris)] == [
        False,
        False,
        True,
    ]


def test_link_requires_working_bot(telegram, anna, settings):
    settings.TELEGRAM_BOT_TOKEN = "1:wrong"
    assert create_recipient_client(anna).post(URL).status_code == 503
    settings.TELEGRAM_BOT_TOKEN = ""
    assert create_recipient_client(anna).post(URL).status_code == 404
