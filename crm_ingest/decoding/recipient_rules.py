"""Rules that select an event's recipients. `crm_ingest.topics` assigns one to each topic."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from crm_ingest import reasons
from crm_ingest.decoding.parsers import parse_guid, parse_non_numeric_enum_name
from crm_ingest.decoding.payload import PayloadReader, normalize_key

type RecipientSelector = Callable[[PayloadReader], list[UUID]]

# The normalized values of `ChangeType`.
CHANGE_TYPES = {"added", "removed", "executorchanged", "responsiblechanged", "rolechanged"}


class RecipientGroup(NamedTuple):
    """The recipients of one event who get the same kind with the same variables."""

    kind: str
    user_ids: Sequence[UUID]
    include_actor: bool
    role: str | None = None
    successor_id: UUID | None = None
    """The new executor or responsible user."""


class RecipientRule:
    """Sends `kind` to every user that one of `selectors` returns."""

    def __init__(
        self, kind: str, *selectors: RecipientSelector, include_actor: bool = False
    ) -> None:
        self.kind = kind
        self.selectors = selectors
        self.include_actor = include_actor

    def build_groups(self, body: PayloadReader) -> Iterator[RecipientGroup]:
        """Yield one group with the distinct users selected from `body`."""
        user_ids = dict.fromkeys(user_id for select in self.selectors for user_id in select(body))
        yield RecipientGroup(self.kind, list(user_ids), self.include_actor)


@dataclass(frozen=True, kw_only=True)
class MembershipDeltaRule:
    """Sends a kind for each `ChangeType` in a list of changes. No user gets a kind twice."""

    members_field: str
    """The field that lists the members after the change."""
    changes_field: str
    added_kind: str
    removed_kind: str
    executor_changed_kind: str
    responsible_changed_kind: str

    def build_groups(self, body: PayloadReader) -> Iterator[RecipientGroup]:
        """Yield the added and the removed users by role, then all members for each reassignment."""
        member_ids = list(dict.fromkeys(read_user_ids(body, self.members_field)))
        changes = self.read_changes(body)

        for kind, roles, include_actor in (
            (self.added_kind, changes["added"], False),
            (self.removed_kind, changes["removed"], True),
        ):
            user_ids_by_role = defaultdict(list)
            for user_id, role in roles.items():
                user_ids_by_role[role].append(user_id)
            for role, user_ids in user_ids_by_role.items():
                yield RecipientGroup(kind, user_ids, include_actor, role)

        for kind, roles in (
            (self.executor_changed_kind, changes["executorchanged"]),
            (self.responsible_changed_kind, changes["responsiblechanged"]),
        ):
            if roles:
                # The successor is known only if exactly one changed user is still a member.
                candidate_ids = roles.keys() & member_ids
                successor_id = candidate_ids.pop() if len(candidate_ids) == 1 else None
                yield RecipientGroup(
                    kind, member_ids, include_actor=True, successor_id=successor_id
                )

    def read_changes(self, body: PayloadReader) -> defaultdict[str, dict[UUID, str | None]]:
        """Return the changes in `body` as {change type: {user id: role}}."""
        changes: defaultdict[str, dict[UUID, str | None]] = defaultdict(dict)
        for change in body.get_objects(self.changes_field):
            type_name = change.get_required("ChangeType", parse_non_numeric_enum_name)
            change_type = normalize_key(type_name)
            if change_type not in CHANGE_TYPES:
                change.add_warning(reasons.UNKNOWN_CHANGE_TYPE, field=f"{change.path}ChangeType")
            elif change_type != "rolechanged":
                user_id = change.get_required("UserId", parse_guid)
                role = change.get_or_warn("Role", parse_non_numeric_enum_name)
                changes[change_type].setdefault(user_id, role)
        return changes


def build_user_selector(field_name: str, *, required: bool = True) -> RecipientSelector:
    """Return a selector of the user whose id is in the field `field_name`."""

    def select_user(body: PayloadReader) -> list[UUID]:
        if required:
            return [body.get_required(field_name, parse_guid)]
        return [user_id] if (user_id := body.get_optional(field_name, parse_guid)) else []

    return select_user


def build_members_selector(*, required: bool = True) -> RecipientSelector:
    """Return a selector of the users in `Members` or, if that is not set, in `ActiveMembers`."""

    def select_members(body: PayloadReader) -> list[UUID]:
        if not (required or body.get_raw("Members") or body.get_raw("ActiveMembers")):
            return []
        if body.get_raw("Members") is None and body.get_raw("ActiveMembers") is not None:
            return read_user_ids(body, "ActiveMembers")
        return read_user_ids(body, "Members")

    return select_members


def read_user_ids(body: PayloadReader, field_name: str) -> list[UUID]:
    """Return the `UserId` of each object in the required list `field_name`."""
    return [member.get_required("UserId", parse_guid) for member in body.get_objects(field_name)]
