"""The publishing panels of the admin home page. Rows are ordered oldest first by default."""

from django.contrib.auth.models import User
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Now
from django.urls import reverse
from django.utils.formats import date_format
from django.utils.timezone import localtime
from django.utils.translation import gettext as _

from config.common.admin import Panel, PanelRow, build_panel
from config.common.admin.components import MAX_PANEL_ROWS
from publishing.admin.history import REVIEW_ACTIONS
from publishing.admin.links import (
    get_article_list_url,
    get_article_url,
    get_destination_list_url,
    get_destination_url,
)
from publishing.delivery.blocking import BlockingReason
from publishing.models import (
    Article,
    Destination,
    JournalAction,
    JournalEntry,
    Placement,
    Publication,
    PublishState,
    SendingPause,
)


def build_unknown_panel(user: User) -> Panel:
    """Return the panel of publications whose result is unknown."""
    return build_panel(
        _get_publications(PublishState.UNKNOWN).order_by("changed_at"),
        lambda publication: _build_publication_row(publication, publication.explanation),
        title=_("Waiting for a decision"),
        severity="warning",
        all_url=get_article_list_url(publish_state__exact=PublishState.UNKNOWN),
    )


def build_escalations_panel(user: User) -> Panel:
    """Return the panel of placements for which an editor asked a senior editor to decide."""
    entries = JournalEntry.objects.filter(publication__placement=OuterRef("pk"))
    placements = (
        Placement.objects.filter(senior_asked_at__isnull=False)
        .select_related("article", "destination")
        .defer("article__body", "article__words")
        .annotate(note=_select_latest_note(entries.filter(event=JournalAction.SENIOR_ASKED)))
    )
    return build_panel(
        placements.order_by("senior_asked_at"),
        lambda placement: PanelRow(
            placement.article.title,
            get_article_url(placement.article_id),
            f"{placement.destination}: {placement.note}",
            placement.senior_asked_at,
        ),
        title=_("Editors ask you to decide"),
        severity="warning",
    )


def build_rejected_panel(user: User) -> Panel:
    """Return the panel of rejected publications."""
    return build_panel(
        _get_publications(PublishState.REJECTED).order_by("changed_at"),
        _build_rejected_row,
        title=_("Refusals"),
        severity="danger",
        all_url=get_article_list_url(publish_state__exact=PublishState.REJECTED),
    )


def build_paused_panel(user: User) -> Panel:
    """Return the panel of the pauses, and of what is queued for inactive destinations."""
    rows = [
        PanelRow(str(pause), get_destination_list_url(), timestamp=pause.paused_at)
        for pause in SendingPause.objects.all()
    ]
    rows += [
        PanelRow(
            destination.name,
            get_destination_url(destination.pk),
            destination.get_pause_display(),
            destination.paused_at,
        )
        for destination in Destination.objects.exclude(pause="").order_by("paused_at")
    ]
    blocked = _get_publications(PublishState.APPROVED).filter(
        placement__destination__is_active=False
    )
    rows += map(_build_inactive_row, blocked.order_by("due_at")[:MAX_PANEL_ROWS])
    return Panel(title=_("Sending is paused"), rows=rows, severity="warning")


def build_review_panel(user: User) -> Panel:
    """Return the panel of articles in review."""
    return build_panel(
        _get_articles_with_note(Article.Status.IN_REVIEW).order_by("updated_at"),
        _build_article_row,
        title=_("Waiting for review"),
        severity="info",
        all_url=get_article_list_url(status__exact=Article.Status.IN_REVIEW),
    )


def build_scheduled_panel(user: User) -> Panel:
    """Return the panel of publications that are scheduled for a future time."""
    publications = _get_publications(PublishState.APPROVED).filter(
        due_at__gt=Now(), placement__destination__is_active=True
    )
    return build_panel(
        publications.filter(scheduled_for__gt=Now()).order_by("due_at"),
        _build_scheduled_row,
        title=_("Scheduled"),
        all_url=get_article_list_url(publish_state__exact=PublishState.APPROVED),
    )


def build_drafts_panel(user: User) -> Panel:
    """Return the panel of the drafts of `user`, newest first, with any reviewer's comment."""
    return build_panel(
        _get_articles_with_note(Article.Status.DRAFT).filter(author=user).order_by("-pk"),
        _build_article_row,
        title=_("My drafts"),
        all_url=get_article_list_url(status__exact=Article.Status.DRAFT, whose="mine"),
    )


def build_setup_panel(user: User) -> Panel:
    """Return the panel that prompts to add a destination. It is empty once one exists."""
    row = PanelRow(
        _("Add a destination"),
        reverse("admin:publishing_destination_add"),
        _("It is a site or a channel that approved articles go to."),
    )
    rows = [] if Destination.objects.exists() else [row]
    return Panel(title=_("Before the first article"), rows=rows, severity="info")


def _get_publications(state: PublishState) -> QuerySet[Publication]:
    return (
        Publication.objects.filter(publish_state=state)
        .select_related("revision", "placement__destination")
        .defer("payload", "revision__body")
    )


def _build_publication_row(publication: Publication, detail: object) -> PanelRow:
    return PanelRow(
        publication.revision.title,
        get_article_url(publication.revision.article_id),
        f"{publication.destination}: {detail}",
        publication.changed_at,
    )


def _build_rejected_row(publication: Publication) -> PanelRow:
    detail = publication.explanation
    if publication.placement.in_doubt or publication.may_be_live:
        detail = f"{_('May be live')}. {detail}"
    return _build_publication_row(publication, detail)


def _build_inactive_row(publication: Publication) -> PanelRow:
    return _build_publication_row(publication, BlockingReason.NOT_IN_USE.label)


def _build_scheduled_row(publication: Publication) -> PanelRow:
    scheduled_for = date_format(localtime(publication.scheduled_for), "DATETIME_FORMAT")
    url = get_article_url(publication.revision.article_id)
    return PanelRow(publication.revision.title, url, f"{scheduled_for} · {publication.destination}")


def _get_articles_with_note(status: str) -> QuerySet[Article]:
    entries = JournalEntry.objects.filter(article=OuterRef("pk"), event__in=REVIEW_ACTIONS)
    return (
        Article.objects.filter(status=status)
        .defer("body")
        .annotate(note=_select_latest_note(entries))
    )


def _build_article_row(article: Article) -> PanelRow:
    note = getattr(article, "note", "") or ""
    return PanelRow(article.title, get_article_url(article.pk), note, article.updated_at)


def _select_latest_note(entries: QuerySet[JournalEntry]) -> Subquery:
    return Subquery(entries.order_by("-pk").values("note")[:1])
