"""Explains why an approved publication has not been sent."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from outbound.models import Heartbeat
from outbound.telemetry.heartbeat import is_alive
from publishing.delivery.queries import get_ids_with_earlier_open_revision
from publishing.models import Placement, Publication, PublishState, SendingPause


class BlockingReason(models.TextChoices):
    """Why an approved publication has not been sent. The label is shown on the article's card."""

    NOT_IN_USE = "not_in_use", _("This destination is not in use, so nothing is sent to it.")
    ALL_PAUSED = "all_paused", _("All publishing is paused.")
    PAUSED = "paused", _("Sending to this destination is paused.")
    EARLIER_REVISION_OPEN = "behind", _("It waits until the earlier revision is settled.")
    LINK_NOT_LIVE = "link", _("It waits for the post that it links to.")
    NO_DISPATCHER = "no_dispatcher", _("No dispatcher is running. Tell your administrator.")
    SCHEDULED = "scheduled", _("It waits for its scheduled time.")
    BACKOFF = "backoff", _("It has not got through yet, and will be tried again.")
    QUEUED = "queued", _("It is about to be sent.")


def get_blocking_reasons(placements: list[Placement]) -> dict[Publication, BlockingReason]:
    """Return the first blocking reason of each approved publication in `placements`.

    `placements` must be all placements of one article, with their publications prefetched.
    """
    approved = [
        publication
        for placement in placements
        for publication in placement.publications.all()
        if publication.publish_state == PublishState.APPROVED
    ]
    if not approved:
        return {}
    is_all_paused = SendingPause.objects.exists()
    is_dispatcher_alive = is_alive(Heartbeat.Process.DISPATCHER)
    blocked_ids = get_ids_with_earlier_open_revision([publication.pk for publication in approved])
    live_destination_ids = {
        placement.destination_id for placement in placements if placement.is_live
    }
    reasons = {}
    for publication in approved:
        link_from_id = publication.destination.link_from_id
        conditions = {
            BlockingReason.NOT_IN_USE: not publication.destination.is_active,
            BlockingReason.ALL_PAUSED: is_all_paused,
            BlockingReason.PAUSED: publication.destination.pause,
            BlockingReason.EARLIER_REVISION_OPEN: publication.pk in blocked_ids,
            BlockingReason.NO_DISPATCHER: not is_dispatcher_alive,
            BlockingReason.SCHEDULED: publication.is_scheduled_in_future,
            BlockingReason.LINK_NOT_LIVE: link_from_id and link_from_id not in live_destination_ids,
            BlockingReason.BACKOFF: publication.reason,
            BlockingReason.QUEUED: True,
        }
        reasons[publication] = next(reason for reason, is_met in conditions.items() if is_met)
    return reasons
