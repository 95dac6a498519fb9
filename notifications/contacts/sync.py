"""Stores contact updates, and propagates them to the contacts' notifications."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import connection, transaction

from notifications.contacts.merge import (
    ContactBatch,
    ContactState,
    ContactUpdate,
    UpdateResult,
    get_subscriber_id,
)
from outbound.worker.pubsub import notify_workers

# An advisory lock serializes the batches, because a new contact has no row to lock. JIT is off
# because, on a large table, it takes longer to compile _SYNC_NOTIFICATION_ADDRESSES than to run it.
_ACQUIRE_LOCK = """
SELECT now(), pg_advisory_xact_lock(hashtext('notifications.contacts')),
       set_config('jit', 'off', true)
"""

_SELECT_CONTACTS = """
WITH requested AS (SELECT unnest(%(user_ids)s::uuid[]) AS user_id),
addresses AS (
    SELECT unnest(%(emails)s::text[]) AS email
    UNION
    SELECT lower(email) FROM notifications_contact
    WHERE user_id = ANY(%(subscriber_ids)s::uuid[]) AND email <> ''
),
affected AS (
    SELECT user_id FROM requested
    UNION
    SELECT c.user_id FROM addresses JOIN notifications_contact AS c
        ON lower(c.email) = addresses.email
)
SELECT user_id, s.subscribed,
       c.tenant_id, c.full_name, c.email, c.phone, c.locale, c.time_zone, c.updated_at, c.deleted
FROM affected
LEFT JOIN notifications_contact AS c USING (user_id)
LEFT JOIN notifications_recipientsettings AS s USING (user_id)
WHERE c.user_id IS NOT NULL OR s.subscribed IS NOT NULL
"""

# The WHERE clause preserves an unsubscribe that was committed after the batch was loaded.
_UPSERT_SUBSCRIPTIONS = """
INSERT INTO notifications_recipientsettings AS s (user_id, subscribed)
SELECT * FROM json_to_recordset(%s) AS changed (user_id uuid, subscribed boolean) ORDER BY 1
ON CONFLICT (user_id) DO UPDATE SET subscribed = excluded.subscribed
WHERE s.subscribed IS NOT false
"""

_UPSERT_CONTACTS = """
INSERT INTO notifications_contact AS c
    (user_id, tenant_id, full_name, email, phone, locale, time_zone, updated_at, deleted)
SELECT * FROM json_to_recordset(%s) AS changed (
    user_id uuid, tenant_id uuid, full_name text, email text, phone text, locale text,
    time_zone text, updated_at timestamptz, deleted boolean
) ORDER BY 1
ON CONFLICT (user_id) DO UPDATE SET
    tenant_id = excluded.tenant_id, full_name = excluded.full_name, email = excluded.email,
    phone = excluded.phone, locale = excluded.locale, time_zone = excluded.time_zone,
    updated_at = excluded.updated_at, deleted = excluded.deleted,
    telegram_chat_id = CASE WHEN excluded.deleted THEN '' ELSE c.telegram_chat_id END,
    gone_addresses = CASE WHEN excluded.deleted THEN '{}' ELSE c.gone_addresses
        - CASE WHEN excluded.email <> c.email THEN 'email' ELSE '' END
        - CASE WHEN excluded.phone <> c.phone THEN 'sms' ELSE '' END END
"""

# Erases the addresses and replies of deleted contacts, readdresses pending notifications, and fills
# in missing tenants. Returns the channels on which a notification was waiting for an address.
# ARRAY(SELECT ...) hides the batch size from the planner, which would otherwise scan the table.
_SYNC_NOTIFICATION_ADDRESSES = """
WITH outdated AS (
    SELECT n.id, expected.*,
           status = 'pending' AND n.address = '' AND expected.address <> '' AS is_unblocked
    FROM notifications_notification AS n
    JOIN notifications_contact AS c ON c.user_id = n.recipient_id,
    LATERAL (
        SELECT CASE WHEN c.deleted THEN ''
                    WHEN status = 'pending' AND channel = 'email' THEN c.email
                    WHEN status = 'pending' AND channel = 'sms' THEN c.phone
                    ELSE n.address END AS address,
               CASE WHEN c.deleted THEN '' ELSE n.reply END AS reply,
               coalesce(n.tenant_id, CASE WHEN expires_at > now() THEN c.tenant_id END) AS tenant_id
    ) AS expected
    WHERE n.recipient_id = ANY(ARRAY(SELECT unnest(%s::uuid[])))
      AND (n.address, n.reply, n.tenant_id)
          IS DISTINCT FROM (expected.address, expected.reply, expected.tenant_id)
    ORDER BY n.id FOR UPDATE OF n
), updated AS (
    UPDATE notifications_notification AS n
    SET address = o.address, reply = o.reply, tenant_id = o.tenant_id,
        deliver_after = CASE WHEN o.is_unblocked THEN now() ELSE n.deliver_after END
    FROM outdated AS o WHERE n.id = o.id
    RETURNING n.channel, o.is_unblocked
)
SELECT DISTINCT channel FROM updated WHERE is_unblocked
"""


@transaction.atomic
def apply_contact_updates(updates: Sequence[ContactUpdate]) -> list[UpdateResult]:
    """Apply `updates` as if one at a time, and return the result of each.

    The number of queries does not depend on the number of updates.
    """
    if not updates:
        return []
    batch = lock_and_load_batch(updates)
    results = [batch.apply_update(update) for update in updates]

    # Every transaction locks in this order: settings, contacts, then notifications by id.
    with connection.cursor() as cursor:
        if subscriptions := batch.get_changed_subscriptions():
            rows = [
                {"user_id": user_id, "subscribed": subscribed}
                for user_id, subscribed in subscriptions.items()
            ]
            cursor.execute(_UPSERT_SUBSCRIPTIONS, [_encode_rows(rows)])
        if contacts := batch.get_changed_contacts():
            rows = [
                dict(state._asdict(), user_id=user_id.hex) for user_id, state in contacts.items()
            ]
            cursor.execute(_UPSERT_CONTACTS, [_encode_rows(rows)])
            cursor.execute(_SYNC_NOTIFICATION_ADDRESSES, [list(contacts)])
            notify_workers(*(channel for (channel,) in cursor.fetchall()))
    return results


def lock_and_load_batch(updates: Sequence[ContactUpdate]) -> ContactBatch:
    """Load the contacts and subscriptions that `updates` can affect.

    Other batches are blocked until the current transaction ends.
    """
    user_ids = {update.user_id or get_subscriber_id(update.details["email"]) for update in updates}
    subscription_updates = [update for update in updates if update.subscribed is not None]
    emails = [update.details.get("email") for update in updates] if subscription_updates else []
    parameters = {
        "user_ids": list(user_ids),
        "subscriber_ids": [update.user_id for update in subscription_updates if update.user_id],
        "emails": [email.lower() for email in emails if email],
    }
    with connection.cursor() as cursor:
        cursor.execute(_ACQUIRE_LOCK)
        now = cursor.fetchone()[0]
        cursor.execute(_SELECT_CONTACTS, parameters)
        rows = cursor.fetchall()
    # A row is (user_id, subscribed, *ContactState). Without a contact, its last column is NULL.
    contacts = {row[0]: ContactState(*row[2:]) for row in rows if row[-1] is not None}
    subscriptions = {row[0]: row[1] for row in rows if row[1] is not None}
    return ContactBatch(contacts, subscriptions, now)


def _encode_rows(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return `rows` as JSON. psycopg is several times slower at adapting an array per column."""
    return json.dumps(rows, default=str, ensure_ascii=False)
