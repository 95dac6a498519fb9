"""The decisions that a user can make about a publication.

DECISIONS is their only definition. The card's buttons, the admin's confirmation pages and list
actions, the API's routes and its `decisions` field are derived from it, and `apply_decision`
enforces it.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django_stubs_ext import StrOrPromise

from config.common.errors import ConflictError, require_permission
from publishing.actions import decision_handlers as handlers
from publishing.actions.guards import clean_note, clean_url, record_conflicts
from publishing.delivery import transitions
from publishing.delivery.blocking import BlockingReason
from publishing.delivery.persistence import lock_publication
from publishing.models import Publication, PublishState

DECISION_UNAVAILABLE = _("This decision is no longer open to you. See the card.")
REJECTION_CHANGED = _("The publication was refused for another reason.")


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One row of DECISIONS."""

    name: str
    """The public name, in the routes of the admin and the API and in the `decisions` field."""
    label: StrOrPromise
    permission: str
    excluded_permission: str = ""
    """The decision is not available to a user who has this permission."""
    states: Collection[str]
    guard: Callable[[Publication], bool] | None = None
    """A further condition on a publication that is in one of `states`."""
    conflict_message: StrOrPromise = DECISION_UNAVAILABLE
    """The error message if `guard` returns False."""
    handler: Callable[[Publication, User, str], None]
    """Called with the locked publication, the user and the note."""
    url: Literal["optional", "required"] | None = None
    """Whether the decision takes the URL of the post."""
    requires_note: bool = False
    queues_send: bool = False
    """If True, the decision is not available while the destination is inactive."""

    api_description: str
    confirmation_title: StrOrPromise
    confirmation_warning: StrOrPromise
    confirmation_button: StrOrPromise = ""
    """Replaces `label` on the confirmation page."""
    is_dangerous: bool = False
    list_action_label: StrOrPromise = ""
    """If set, the decision is also a list action, for the selected articles' unknown rows."""
    is_about_live_post: bool = False
    """If True, the card shows its button once, beside the live revision."""

    def get_conflict(self, publication: Publication, user: User) -> StrOrPromise | None:
        """Return why `user`, who has `permission`, cannot apply this to `publication`, or None."""
        if publication.publish_state not in self.states:
            return format_stale_message(publication)
        if self.guard and not self.guard(publication):
            return self.conflict_message
        if self.excluded_permission and user.has_perm(self.excluded_permission):
            return DECISION_UNAVAILABLE
        if self.queues_send and not publication.destination.is_active:
            return BlockingReason.NOT_IN_USE.label
        return None


# In the order of the card's buttons.
DECISIONS = {
    decision.name: decision
    for decision in (
        Decision(
            name="confirm_published",
            label=_("It is published"),
            permission="publishing.confirm_published",
            states=[PublishState.UNKNOWN, PublishState.REJECTED, PublishState.IDLE],
            guard=handlers.is_confirmable,
            handler=handlers.confirm_published,
            url="optional",
            api_description="It is live.",
            confirmation_title=_("Did you see the post live?"),
            confirmation_warning=_(
                "Confirm only what you saw yourself. Nothing more will be sent and subscribers "
                "will be told, so if the post is not there, it will stay missing."
            ),
            list_action_label=_("Confirm as published"),
        ),
        Decision(
            name="retry",
            label=_("Send again"),
            permission="publishing.retry_publication",
            states=[PublishState.UNKNOWN],
            handler=transitions.retry_publication,
            queues_send=True,
            api_description="Send again, at the risk of a duplicate.",
            confirmation_title=_("Send it again?"),
            confirmation_warning=_(
                "The first request may have arrived, or may still be running. If so, readers may "
                "see the post twice. Check the destination first."
            ),
            is_dangerous=True,
            list_action_label=_("Send again"),
        ),
        Decision(
            name="abandon",
            label=_("Abandon"),
            permission="publishing.abandon_publication",
            states=[PublishState.UNKNOWN],
            handler=handlers.abandon_publication,
            api_description="Give up without knowing whether it is live.",
            confirmation_title=_("Abandon this publication?"),
            confirmation_warning=_(
                "Nothing more will be sent, and nothing is removed: the post may still be live. "
                "After this, only a senior editor can send a new post there."
            ),
            is_dangerous=True,
            list_action_label=_("Abandon"),
        ),
        Decision(
            name="link_post",
            label=_("Give the post's link"),
            permission="publishing.approve_article",
            states=[PublishState.REJECTED],
            guard=handlers.is_post_missing,
            conflict_message=REJECTION_CHANGED,
            handler=handlers.link_post,
            queues_send=True,
            url="required",
            api_description="Send the update to this post.",
            confirmation_title=_("Where is the post?"),
            confirmation_warning=_(
                "The post at this link will be overwritten with this revision. Check that it is "
                "ours."
            ),
        ),
        Decision(
            name="post_as_new",
            label=_("Post as new"),
            permission="publishing.retry_publication",
            states=[PublishState.REJECTED],
            guard=handlers.is_post_missing,
            conflict_message=REJECTION_CHANGED,
            handler=handlers.post_as_new,
            queues_send=True,
            api_description="Replace a post that is gone.",
            confirmation_title=_("Make a new post?"),
            confirmation_warning=_("If the old post is still there, readers will see both."),
            is_dangerous=True,
        ),
        Decision(
            name="ask_senior",
            label=_("Ask a senior editor"),
            permission="publishing.approve_article",
            excluded_permission="publishing.retry_publication",
            states=[PublishState.UNKNOWN, PublishState.REJECTED, PublishState.IDLE],
            guard=handlers.needs_senior_editor,
            conflict_message=_("There is nothing left for a senior editor to decide."),
            handler=handlers.ask_senior,
            requires_note=True,
            api_description="Ask a senior editor, with a note.",
            confirmation_title=_("Ask a senior editor to decide"),
            confirmation_warning=_(
                "Senior editors get your note. Nothing is sent until one of them decides."
            ),
        ),
        Decision(
            name="overwrite_post",
            label=_("Overwrite the edits"),
            permission="publishing.approve_article",
            states=[PublishState.REJECTED],
            guard=handlers.is_post_edited,
            conflict_message=REJECTION_CHANGED,
            handler=handlers.overwrite_post,
            queues_send=True,
            api_description="Overwrite edits made there.",
            confirmation_title=_("Overwrite the edits?"),
            confirmation_warning=_(
                "What was changed on the other side will be replaced with this revision."
            ),
            is_dangerous=True,
        ),
        Decision(
            name="cancel",
            label=pgettext_lazy("publication", "Cancel"),
            permission="publishing.approve_article",
            states=[PublishState.APPROVED],
            handler=handlers.cancel_publication,
            api_description="Take back what still waits.",
            confirmation_title=_("Cancel the sending?"),
            confirmation_warning=_(
                "This revision will not be sent there. What is already live stays as it is."
            ),
            confirmation_button=_("Cancel the sending"),
        ),
        Decision(
            name="dismiss",
            label=pgettext_lazy("refusal", "Dismiss"),
            permission="publishing.approve_article",
            states=[PublishState.REJECTED],
            handler=handlers.dismiss_rejection,
            api_description="Accept a refusal.",
            confirmation_title=_("Dismiss the refusal?"),
            confirmation_warning=_(
                "It leaves the card and stays in the journal. This revision will not be sent there."
            ),
        ),
        Decision(
            name="mark_not_live",
            label=_("Mark as not live"),
            permission="publishing.mark_not_live",
            states=[PublishState.PUBLISHED],
            guard=handlers.is_latest_sent,
            conflict_message=_("A newer revision was sent there. Settle that one first."),
            handler=handlers.mark_not_live,
            api_description="The post is not there.",
            confirmation_title=_("Is the post not live?"),
            confirmation_warning=_(
                "Nothing is removed on the other side. If the post is there after all, the next "
                "approval can make a second one."
            ),
            is_dangerous=True,
            is_about_live_post=True,
        ),
        Decision(
            name="add_link",
            label=_("Give the post's link"),
            permission="publishing.confirm_published",
            states=[PublishState.PUBLISHED, PublishState.IDLE],
            guard=handlers.is_link_missing,
            conflict_message=_("The post's link is no longer needed."),
            handler=handlers.add_link,
            url="required",
            api_description="The live post is at this link.",
            confirmation_title=_("Where is the post?"),
            confirmation_warning=_(
                "Other destinations will lead readers to this link. Check that it opens the post."
            ),
            is_about_live_post=True,
        ),
        Decision(
            name="dismiss_duplicate",
            label=_("I have checked for a duplicate"),
            permission="publishing.confirm_published",
            states=PublishState.values,
            guard=handlers.has_possible_duplicate,
            handler=handlers.dismiss_duplicate,
            api_description="No duplicate is left.",
            confirmation_title=_("Is there only one post now?"),
            confirmation_warning=_(
                "The warning goes away. If there is a second post, remove it on the other side "
                "first."
            ),
            is_about_live_post=True,
        ),
    )
}


def get_available_decisions(publication: Publication, user: User) -> list[Decision]:
    """Return the decisions that `apply_decision` accepts now from `user` for `publication`."""
    return [
        decision
        for decision in DECISIONS.values()
        # The state is tested first only to avoid formatting a conflict message for most rows.
        if publication.publish_state in decision.states
        and user.has_perm(decision.permission)
        and decision.get_conflict(publication, user) is None
    ]


def apply_decision(
    user: User,
    decision_name: str,
    publication: Publication,
    *,
    attempt: int,
    url: str = "",
    note: str = "",
) -> Publication:
    """Apply the decision `decision_name` to `publication`, and return the updated publication.

    `attempt` is the attempt number that `user` saw. Checking the state is not enough: after
    unknown -> retry -> unknown, a stale page must not cause a third send.
    """
    decision = DECISIONS[decision_name]
    require_permission(user, decision.permission)
    with record_conflicts(user, publication.article), transaction.atomic():
        publication = lock_publication(publication.pk)
        if publication.attempt != attempt:
            raise ConflictError(format_stale_message(publication))
        if conflict := decision.get_conflict(publication, user):
            raise ConflictError(str(conflict))
        if decision.url == "required" or (decision.url == "optional" and url.strip()):
            publication.placement.set_remote_url(clean_url(url))
        decision.handler(publication, user, clean_note(note, required=decision.requires_note))
        return publication


def format_stale_message(publication: Publication) -> str:
    """Return the error message for a decision about an earlier state or attempt."""
    message = _("This publication has moved on: it is now “%(state)s”, at attempt %(attempt)s.")
    state = publication.get_publish_state_display()
    return message % {"state": state, "attempt": publication.attempt}
