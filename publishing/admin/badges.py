"""The badges that show an article's state on each destination in the list of articles."""

from django.db.models import Prefetch
from django.utils.html import format_html_join
from django.utils.translation import gettext as _

from config.common.admin import Severity, render_badge
from publishing.models import Article, Placement, PublishState, Revision
from publishing.templatetags.publishing import get_severity

# The arguments of `prefetch_related` with which `render_destination_badges` makes no query.
BADGE_PREFETCHES = (
    "destinations",
    "placements__destination",
    Prefetch("placements__live_revision", Revision.objects.only("number")),
)


def render_destination_badges(article: Article) -> str:
    """Return the HTML of a badge for each selected destination and each placement of `article`."""
    badges = {destination: render_badge(destination) for destination in article.destinations.all()}
    for placement in article.placements.all():
        label, severity = get_placement_badge(placement)
        badges[placement.destination] = render_badge(f"{placement.destination}: {label}", severity)
    return format_html_join(" ", "{}", zip(badges.values()))


def get_placement_badge(placement: Placement) -> tuple[str, Severity]:
    """Return the label and the severity of the badge of `placement`."""
    state, live_revision = PublishState(placement.publish_state), placement.live_revision
    if placement.in_doubt and state in (PublishState.IDLE, PublishState.REJECTED):
        return _("May be live"), "warning"
    if state == PublishState.APPROVED and not placement.destination.is_active:
        return _("On hold"), "warning"
    if live_revision and state in (PublishState.IDLE, PublishState.PUBLISHED):
        if live_revision.number != placement.article.revision:
            return _("Earlier revision"), "warning"
        state = PublishState.PUBLISHED
    return str(state.label), get_severity(state)
