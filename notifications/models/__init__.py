from notifications.models.bulk import CancelledMessage, PriorityHold
from notifications.models.contact import Contact, RecipientSettings, Subscriber, TelegramCode
from notifications.models.notification import (
    IS_UNFINISHED_BULK,
    Channel,
    Inbox,
    Notification,
    Priority,
    Provider,
    SkippedDelivery,
    SkipReason,
    Status,
    Undelivered,
    Urgency,
)
from notifications.models.template import Template

__all__ = [
    "IS_UNFINISHED_BULK",
    "CancelledMessage",
    "Channel",
    "Contact",
    "Inbox",
    "Notification",
    "Priority",
    "PriorityHold",
    "Provider",
    "RecipientSettings",
    "SkipReason",
    "SkippedDelivery",
    "Status",
    "Subscriber",
    "TelegramCode",
    "Template",
    "Undelivered",
    "Urgency",
]
