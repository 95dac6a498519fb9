from django.db import migrations

from outbound.migrations._reason_codes import build_reason_conversion

REASON_CODES = {
    "The address is gone for good, and has not changed since.": "delivery.address_suppressed",
    "The database was restored, and this may have been sent before.": "delivery.database_restored",
    "The event is too old to send.": "delivery.expired",
    "No address arrived before it expired.": "delivery.expired_without_address",
    "The dispatcher went silent in the middle of the send.": "delivery.lease_expired",
    "There is no address yet.": "delivery.no_address",
    "It waits until quiet hours end.": "delivery.quiet_hours",
    "This is not an email address.": "email.invalid_address",
    "The contact was deleted.": "skipped.deleted",
    "They muted notifications.": "skipped.muted",
    "The template has no text for this channel.": "skipped.no_body",
    "The channel has no provider.": "skipped.no_provider",
    "They have not linked Telegram.": "skipped.not_linked",
    "They are not subscribed.": "skipped.not_subscribed",
    "The channel is off by default for this kind.": "skipped.off_by_default",
    "They opted out.": "skipped.opted_out",
    "It was their own action.": "skipped.own_action",
    "The SMS provider does not let us send: check our account and sender.": "sms.account_blocked",
    "The SMS provider has no route to this number.": "sms.no_route",
    "This number cannot receive SMS.": "sms.not_a_mobile",
    "Our balance or daily limit at the SMS provider has run out.": "sms.out_of_funds",
    "The SMS provider failed while it had the message.": "sms.provider_error",
    "The person has told the provider to stop our messages.": "sms.recipient_opted_out",
    "The SMS provider's limit for this number is reached.": "sms.recipient_rate_limited",
    "The SMS provider is down for now.": "sms.unavailable",
    "The mail server stopped answering before it had the message.": "smtp.connection_lost",
    "The mail server asked us to try later.": "smtp.deferred",
    "The mail server wants a correct login over a secure connection.": "smtp.login_required",
    "The mail server offers no way to log in that we know.": "smtp.login_unsupported",
    "There is no such mailbox.": "smtp.no_such_mailbox",
    "The mail server refused the message.": "smtp.refused",
    "The mail server does not let us send: check its settings and ours.": "smtp.sender_blocked",
    "The mail server takes only Latin letters before the @.": "smtp.smtputf8_unsupported",
    "A secure connection to the mail server could not be made.": "smtp.tls_failed",
    "The mail server is not taking mail now.": "smtp.unavailable",
    "The mail server was given the message and did not confirm it.": "smtp.unconfirmed",
    "The mail server could not be reached.": "smtp.unreachable",
    "Too many messages are waiting for this chat.": "telegram.chat_rate_limited",
}

UPDATE_COLUMN = """
UPDATE {table} SET reason = change.new_value
FROM unnest(%s::text[], %s::text[]) AS change (old_value, new_value) WHERE reason = change.old_value
"""


class Migration(migrations.Migration):
    dependencies = [("notifications", "0001_initial")]

    operations = [
        build_reason_conversion(UPDATE_COLUMN.format(table=table), REASON_CODES)
        for table in ("notifications_notification", "notifications_provider")
    ]
