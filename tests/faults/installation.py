"""The initial data that an administrator would set up. Import it after `django.setup()`."""

from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.db import connections
from django_celery_beat.models import IntervalSchedule, PeriodicTask
from rest_framework.authtoken.models import Token

from notifications.contacts.merge import clean_contact_update
from notifications.contacts.sync import apply_contact_updates
from notifications.kinds.registry import KINDS
from notifications.models import Contact, RecipientSettings

GROUPS_BY_USERNAME = {
    "editor": "Editor",
    "senior": "Senior editor",
    "manager": "Destination manager",
}
SWEEP_INTERVAL_SECONDS = 2


def set_up_database(recipients):
    """Migrate, create `recipients` and the staff users, and return the API tokens by username."""
    call_command("migrate", verbosity=0)

    contacts = [
        {"user_id": each.id, "email": each.email, "phone": each.phone, "locale": "en"}
        for each in recipients
    ]
    apply_contact_updates([clean_contact_update(contact) for contact in contacts])
    RecipientSettings.objects.bulk_create(
        RecipientSettings(
            user_id=recipient.id,
            muted=recipient.muted,
            subscribed=recipient.subscribed,
            choices=build_opt_out_choices(recipient.disabled_channels),
        )
        for recipient in recipients
    )

    interval = IntervalSchedule.objects.create(
        every=SWEEP_INTERVAL_SECONDS, period=IntervalSchedule.SECONDS
    )
    PeriodicTask.objects.filter(task__regex="sweep|look_up|heartbeat").update(interval=interval)

    tokens = {}
    for username, group_name in GROUPS_BY_USERNAME.items():
        user = User.objects.create(username=username, is_staff=True)
        user.groups.set(Group.objects.filter(name=group_name))
        RecipientSettings.objects.create(
            user_id=Contact.objects.get(account=user).user_id,
            choices=build_opt_out_choices(["email"]),
        )
        tokens[username] = Token.objects.create(user=user).key
    connections.close_all()
    return tokens


def build_opt_out_choices(channels):
    """Return `RecipientSettings.choices` that disable `channels` for every notification kind."""
    return {kind: dict.fromkeys(channels, False) for kind in KINDS}
