"""Row builders for the contact and admin tests."""

from datetime import timedelta
from uuid import UUID, uuid4

from django.contrib.auth.models import Permission, User
from django.utils import timezone

from notifications.contacts.merge import clean_contact_update
from notifications.contacts.sync import apply_contact_updates
from notifications.models import Notification, RecipientSettings

ANNA, BORIS, TENANT = UUID(int=1), UUID(int=2), UUID(int=99)


def apply_updates(*rows):
    return apply_contact_updates([clean_contact_update(row) for row in rows])


def get_subscriber_ids():
    return set(RecipientSettings.objects.filter(subscribed=True).values_list("pk", flat=True))


def create_notification(**fields):
    now = timezone.now()
    defaults = {
        "source_message_id": uuid4(),
        "source_topic": "deals",
        "recipient_id": ANNA,
        "kind": "DealCreated",
        "channel": "email",
        "urgency": "normal",
        "priority": 1,
        "locale": "ru",
        "title": "Title",
        "body": "Text",
        "occurred_at": now,
        "deliver_after": now,
        "expires_at": now + timedelta(days=3),
    }
    return Notification.objects.create(**defaults | fields)


def create_staff_user(*codenames, name="operator"):
    user = User.objects.create_user(name, f"{name}@example.com", is_staff=True)
    permissions = Permission.objects.filter(content_type__app_label="notifications")
    user.user_permissions.set(permissions.filter(codename__in=codenames))
    return user
