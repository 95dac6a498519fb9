"""Errors of business operations: PermissionDenied, ValidationError and ConflictError."""

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _


class ConflictError(Exception):
    """The caller acted on a state that has since changed. The message says how."""


def require_permission(user: User, permission: str) -> None:
    """Raise PermissionDenied unless `user` has `permission`."""
    if not user.has_perm(permission):
        raise PermissionDenied(_("You do not have permission to do this."))
