"""Shared by the migrations that replace the English reasons of release 0.1.0 with codes."""

from collections.abc import Mapping

from django.db import migrations

CLIENT_REASON_CODES = {
    "The connection broke before the service answered.": "http.connection_lost",
    "The service's host name was not found.": "http.dns_failed",
    "The service does not allow this.": "http.forbidden",
    "The service's answer does not say whether it took this.": "http.inconclusive",
    "The service has moved: its address needs to be updated.": "http.moved",
    "The service has nothing to receive this at that address.": "http.not_found",
    "The service asked us to slow down.": "http.rate_limited",
    "The service refused it.": "http.refused",
    "The service did not answer in time.": "http.timeout",
    "A secure connection failed: check the service's certificate.": "http.tls_failed",
    "It is too large for the service.": "http.too_large",
    "The service refused our credentials.": "http.unauthorized",
    "The service could not be reached.": "http.unreachable",
    "The Telegram account was deleted.": "telegram.account_deleted",
    "The person has blocked the bot.": "telegram.bot_blocked",
    "The bot was removed from the chat.": "telegram.bot_removed",
    "The bot may not post in this chat: make it an administrator.": "telegram.cannot_post",
    "The group has a new id in Telegram.": "telegram.chat_migrated",
    "The bot does not know this chat.": "telegram.chat_not_found",
    "Telegram cannot read the text's markup.": "telegram.invalid_markup",
    "Telegram does not accept the bot's token.": "telegram.invalid_token",
    "The message was deleted in Telegram.": "telegram.message_deleted",
    "The text is too long for Telegram.": "telegram.text_too_long",
    "Vestnik failed in the middle of the send.": "worker.send_crashed",
    "The dispatcher was held up and did not start the send.": "worker.send_not_started",
}


def build_reason_conversion(statement: str, codes: Mapping[str, str]) -> migrations.RunSQL:
    """Return a reversible operation that replaces each sentence in `codes` with its code.

    `statement` is an UPDATE whose two parameters are the arrays of old and new values. A sentence
    that is not in `codes`, such as a third-party adapter's, stays as it is.
    """
    codes = CLIENT_REASON_CODES | dict(codes)
    sentences, values = list(codes), list(codes.values())
    return migrations.RunSQL(
        sql=[(statement, [sentences, values])], reverse_sql=[(statement, [values, sentences])]
    )
