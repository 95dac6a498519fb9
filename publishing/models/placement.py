"""The state of an article on one destination."""

from typing import TYPE_CHECKING

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from config.common.db import build_choices_constraint
from publishing.models.article import Article, Revision
from publishing.models.destination import Destination
from publishing.models.states import PublishState

if TYPE_CHECKING:
    from publishing.models.publication import Publication


class Placement(models.Model):
    """An article on a destination. It holds the state that all revisions share."""

    article = models.ForeignKey(Article, models.PROTECT, related_name="placements", db_index=False)
    destination = models.ForeignKey(Destination, models.PROTECT, related_name="placements")
    # The worst state among its publications, stored for the badges in a list.
    publish_state = models.CharField(
        _("publish state"), max_length=20, choices=PublishState, default=PublishState.IDLE
    )
    live_revision = models.ForeignKey(Revision, models.PROTECT, null=True, related_name="+")
    remote_id = models.CharField(_("id on the other side"), max_length=200, blank=True)
    remote_url = models.CharField(_("link to the post"), max_length=2000, blank=True)
    # The adapter's metadata about the post, such as the ids of uploaded images.
    remote_memo = models.JSONField(default=dict)
    # An unconfirmed post may be live, so creating one requires the retry permission.
    in_doubt = models.BooleanField(default=False)
    possible_duplicate = models.BooleanField(default=False)
    senior_asked_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("placement")
        verbose_name_plural = _("placements")
        default_permissions = ()
        indexes = [
            models.Index(
                fields=["senior_asked_at"],
                condition=Q(senior_asked_at__isnull=False),
                name="placement_awaits_a_senior",
            )
        ]
        constraints = [
            models.UniqueConstraint(fields=["article", "destination"], name="one_placement_each"),
            build_choices_constraint(
                "publish_state", PublishState, name="placement_publish_state_is_known"
            ),
            models.CheckConstraint(
                condition=Q(in_doubt=False) | Q(live_revision=None), name="live_is_not_in_doubt"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.article} → {self.destination}"

    @property
    def is_live(self) -> bool:
        return self.live_revision_id is not None

    @property
    def has_request_in_flight(self) -> bool:
        """Whether an open publication has sent a request that may have been delivered."""
        return any(
            publication.is_open and not publication.is_unsent
            for publication in self.publications.all()
        )

    @property
    def requires_retry_permission(self) -> bool:
        """Whether approving a revision here could create a duplicate post.

        It cannot while a request is in flight: the revision is then queued as an update, and is
        withdrawn if that request is abandoned, cancelled or rejected.
        """
        return self.in_doubt and not self.has_request_in_flight

    @property
    def is_link_missing(self) -> bool:
        """Whether the post is live at an unknown URL that another selected destination needs."""
        dependents = Article.destinations.through.objects.filter(
            article=self.article_id, destination__link_from=self.destination_id
        )
        return self.is_live and not self.remote_url and dependents.exists()

    @property
    def may_have_untracked_post(self) -> bool:
        """Whether a database restore put it in doubt, and no open publication tracks the post."""
        return (
            self.in_doubt
            and not any(publication.is_open for publication in self.publications.all())
            and self.article.journal.filter(event="database_restored").exists()
        )

    @property
    def check_url(self) -> str:
        """The URL for a manual check: the post if it is known, or else the site's front page."""
        return self.remote_url or self.destination.adapter.front_page

    def get_unconfirmed_ids(self) -> set[int]:
        """Return the ids of the publications that may be live instead of `live_revision`.

        Those are the newer ones that have been unknown and were not marked as not live since.
        After `post_as_new`, the replaced post may still exist, so its publication is included.
        """
        if not (self.in_doubt or self.is_live):
            return set()
        publications = self.publications.filter(
            revision__gt=self.live_revision_id or 0,
            journal__event__in=["unknown", "not_live", "posted_as_new"],
        )
        last_events = dict(publications.order_by("journal__pk").values_list("pk", "journal__event"))
        unconfirmed_ids = {pk for pk, event in last_events.items() if event == "unknown"}
        replaced_ids = [pk for pk, event in last_events.items() if event == "not_live"]
        if self.in_doubt and replaced_ids and "posted_as_new" in last_events.values():
            unconfirmed_ids.add(max(replaced_ids))
        return unconfirmed_ids

    def get_or_build_publication(self, revision: Revision, user: User) -> Publication:
        """Return the publication of `revision`, or a new unsaved one approved by `user`."""
        existing = self.publications.filter(revision=revision).first()
        return existing or self.publications.model(
            placement=self, revision=revision, approved_by=user
        )

    def has_newer_live_revision(self, revision: Revision) -> bool:
        """Return whether a revision later than `revision` is live."""
        return (self.live_revision_id or 0) > revision.pk

    def set_live_revision(self, revision: Revision) -> None:
        """Make `revision` the live one unless a newer one is, and clear `in_doubt`."""
        if not self.has_newer_live_revision(revision):
            self.live_revision = revision
        self.in_doubt, self.senior_asked_at = False, None

    def set_remote_url(self, url: str) -> None:
        """Set the post's `url` as a user gave it, and the remote id if `url` contains one."""
        self.remote_url = url
        self.remote_id = self.destination.adapter.remote_id_from(url) or self.remote_id

    def clear_remote_post(self) -> None:
        """Reset all fields that describe the remote post, so that the next send creates one."""
        self.live_revision = None
        self.remote_id = self.remote_url = ""
        self.remote_memo = {}
        self.possible_duplicate = False
