"""The interface of this app. Other apps import only this module and `notifications.models`.

`enqueue_notifications` is how they create notifications.
"""

from notifications.channels.registry import (
    QUIET_HOURS_CHANNELS,
    get_channel_listeners,
    get_unconfigured_channels,
)
from notifications.contacts.merge import ContactUpdate, UpdateResult, clean_contact_update
from notifications.contacts.staff import get_staff_recipient_ids
from notifications.contacts.sync import apply_contact_updates
from notifications.delivery.actions import bulk_notifications_resent
from notifications.delivery.bulk import (
    build_unfinished_status_subquery,
    cancel_message,
    cancel_pending_batch,
    count_by_channel_and_status,
    count_notified_recipients,
    delete_cancelled_rows,
    hold_bulk_notifications,
    release_bulk_notifications,
    revoke_cancellation,
)
from notifications.delivery.queries import get_held_priorities
from notifications.delivery.queue import build_channel_queues
from notifications.delivery.recovery import (
    DATABASE_RESTORED,
    mark_unknown_after_restore,
    sweep_stale_notifications,
)
from notifications.delivery.transitions import QUIET_HOURS
from notifications.fanout.builder import NotificationRequest, NotificationTarget
from notifications.fanout.pipeline import EnqueueResult, enqueue_notifications
from notifications.inbox.delivery import InboxDelivery
from notifications.kinds.formatters import format_money, format_reference, format_timestamp
from notifications.kinds.registry import (
    DEFAULT_LOCALE,
    KINDS,
    LOCALES,
    Audience,
    NotificationKind,
    TemplateSource,
    Variable,
    load_default_templates,
    register_kinds,
)
from notifications.metrics import ENQUEUED, FINISHED
from notifications.preferences.recipients import Recipient, load_recipients
from notifications.templating.resolver import TemplateNotResolved

__all__ = [
    "DATABASE_RESTORED",
    "DEFAULT_LOCALE",
    "ENQUEUED",
    "FINISHED",
    "KINDS",
    "LOCALES",
    "QUIET_HOURS",
    "QUIET_HOURS_CHANNELS",
    "Audience",
    "ContactUpdate",
    "EnqueueResult",
    "InboxDelivery",
    "NotificationKind",
    "NotificationRequest",
    "NotificationTarget",
    "Recipient",
    "TemplateNotResolved",
    "TemplateSource",
    "UpdateResult",
    "Variable",
    "apply_contact_updates",
    "build_channel_queues",
    "build_unfinished_status_subquery",
    "bulk_notifications_resent",
    "cancel_message",
    "cancel_pending_batch",
    "clean_contact_update",
    "count_by_channel_and_status",
    "count_notified_recipients",
    "delete_cancelled_rows",
    "enqueue_notifications",
    "format_money",
    "format_reference",
    "format_timestamp",
    "get_channel_listeners",
    "get_held_priorities",
    "get_staff_recipient_ids",
    "get_unconfigured_channels",
    "hold_bulk_notifications",
    "load_default_templates",
    "load_recipients",
    "mark_unknown_after_restore",
    "register_kinds",
    "release_bulk_notifications",
    "revoke_cancellation",
    "sweep_stale_notifications",
]
