"""The Telegram channel: the bot sends to the private chat that the recipient has linked."""

from django.conf import settings

from notifications.channels.base import ExternalChannelSpec, Suppression
from notifications.channels.telegram.adapter import TelegramAdapter


async def run_listener() -> None:
    """Receive the bot's updates until cancelled."""
    # Imported late because the bot loads recipients, and that module reads the registry.
    from notifications.channels.telegram.bot import poll_updates

    await poll_updates()


SPEC = ExternalChannelSpec(
    name="telegram",
    setting_name="TELEGRAM_BOT_TOKEN",
    get_setting=lambda: settings.TELEGRAM_BOT_TOKEN,
    adapter_factory=TelegramAdapter,
    address_field="telegram_chat_id",
    max_body_length=3500,
    observes_quiet_hours=True,
    requires_link=True,
    # Blocking the bot is one way to unlink it, and the recipient may link it again.
    suppression=Suppression.UNLINK,
    listener=run_listener,
    appends_link=True,
    editor_row_count=5,
)
