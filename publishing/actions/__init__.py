"""The business operations of publishing, shared by the admin, the API and commands.

Each raises PermissionDenied, ValidationError or ConflictError if it cannot be applied. It reloads
its subject under a lock, so the instance that is passed in is not modified.
"""

from publishing.actions.announcements import cancel_announcement, send_announcement
from publishing.actions.approval import (
    adopt_post,
    approve_article,
    cancel_pending_publications,
    return_to_author,
    submit_for_review,
)
from publishing.actions.articles import (
    create_article,
    delete_article,
    edit_article,
    restore_revision,
    upload_image,
)
from publishing.actions.decisions import apply_decision
from publishing.actions.destinations import (
    check_destination,
    reencrypt_credentials,
    save_destination,
)
from publishing.actions.pauses import pause_all, pause_destination, resume_all, resume_destination

__all__ = [
    "adopt_post",
    "apply_decision",
    "approve_article",
    "cancel_announcement",
    "cancel_pending_publications",
    "check_destination",
    "create_article",
    "delete_article",
    "edit_article",
    "pause_all",
    "pause_destination",
    "reencrypt_credentials",
    "restore_revision",
    "resume_all",
    "resume_destination",
    "return_to_author",
    "save_destination",
    "send_announcement",
    "submit_for_review",
    "upload_image",
]
