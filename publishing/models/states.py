"""The enumerations that describe a publication."""

from collections.abc import Iterable

from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy


class PublishState(models.TextChoices):
    """The state of a publication, ordered from the worst to the best for `get_worst_state`."""

    UNKNOWN = "unknown", pgettext_lazy("publish state", "Needs a decision")
    REJECTED = "rejected", pgettext_lazy("publish state", "Refused")
    PUBLISHING = "publishing", pgettext_lazy("publish state", "Sending")
    APPROVED = "approved", pgettext_lazy("publish state", "Waiting")
    PUBLISHED = "published", pgettext_lazy("publish state", "Published")
    IDLE = "idle", pgettext_lazy("publish state", "Not published")


# A request may be in flight, so nothing else is sent for the same placement.
IN_FLIGHT_STATES = (PublishState.PUBLISHING, PublishState.UNKNOWN)
OPEN_STATES = (PublishState.APPROVED, *IN_FLIGHT_STATES)


def get_worst_state(states: Iterable[str]) -> str:
    """Return the aggregate of `states`: the first in PublishState order, or idle if empty."""
    return min(states, key=PublishState.values.index, default=PublishState.IDLE)


class SendTrigger(models.TextChoices):
    """What caused a request to be sent."""

    APPROVAL = "approval", _("Approval")
    RETRY = "retry", _("A person's retry")
    RESEND = "resend", _("A safe repeat")


class ConfirmationSource(models.TextChoices):
    """What confirmed that a post is live."""

    RECEIVER = "receiver", _("Confirmed by the service")
    LOOKUP = "lookup", _("Found by a lookup")
    PERSON = "person", _("Confirmed by a person")


class LookupStatus(models.TextChoices):
    """The result of the latest lookup."""

    LIVE = "live", _("The lookup found the post.")
    NOT_FOUND = "not_found", _("The lookup did not find the post, but it may still appear.")
    FAILED = "failed", _("The lookup failed, which proves nothing either way.")
