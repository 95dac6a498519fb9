"""Pausing and resuming one destination, or all publishing."""

from django.contrib.auth.models import User
from django.db import transaction

from config.common.db import get_database_time
from config.common.errors import require_permission
from notifications.services import hold_bulk_notifications, release_bulk_notifications
from outbound.worker.pubsub import notify_workers
from publishing.actions.guards import clean_note
from publishing.delivery.persistence import QUEUE_NAME, add_journal_entry, lock_destination
from publishing.models import Destination, JournalAction, SendingPause
from publishing.notify.subscribers import AnnouncementTask

PAUSE_PERMISSION = "publishing.pause_destination"


@transaction.atomic
def pause_destination(user: User, destination: Destination, *, note: str = "") -> Destination:
    """Stop sending to `destination`. Requests in flight are not affected."""
    require_permission(user, PAUSE_PERMISSION)
    destination = lock_destination(destination.pk)
    if not destination.pause:
        destination.pause, destination.paused_at = Destination.Pause.PERSON, get_database_time()
        destination.save()
        add_journal_entry(destination, JournalAction.PAUSED, user, clean_note(note))
    return destination


@transaction.atomic
def resume_destination(user: User, destination: Destination, *, note: str = "") -> Destination:
    """Resume sending to `destination` after a manual or an automatic pause."""
    require_permission(user, PAUSE_PERMISSION)
    destination = lock_destination(destination.pk)
    if destination.pause:
        clear_pause(destination, user, clean_note(note))
    return destination


def clear_pause(destination: Destination, user: User, note: str = "") -> None:
    """Unpause the locked `destination` and reset its circuit breaker."""
    destination.pause, destination.paused_at, destination.unknowns_in_a_row = "", None, 0
    destination.save()
    add_journal_entry(destination, JournalAction.RESUMED, user, note)
    notify_workers(QUEUE_NAME)


@transaction.atomic
def pause_all(user: User, *, note: str = "") -> None:
    """Stop sending to all destinations and to subscribers. Requests in flight are not affected."""
    require_permission(user, PAUSE_PERMISSION)
    # The lock waits for a concurrent `resume_all`, whose row would otherwise count as this pause.
    pauses = SendingPause.objects.select_for_update()
    _pause, created = pauses.get_or_create({"paused_by": user}, pk=1)
    if created:
        hold_bulk_notifications()
        add_journal_entry(None, JournalAction.ALL_PAUSED, user, clean_note(note))


@transaction.atomic
def resume_all(user: User, *, note: str = "") -> None:
    """End the global pause. The pauses of individual destinations remain."""
    require_permission(user, PAUSE_PERMISSION)
    deleted_count, _counts_by_model = SendingPause.objects.all().delete()
    if deleted_count:
        add_journal_entry(None, JournalAction.ALL_RESUMED, user, clean_note(note))
        release_bulk_notifications()
        notify_workers(QUEUE_NAME, AnnouncementTask.name)
