"""Configuring, checking, pausing and resuming destinations."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from hashlib import sha256
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models.functions import Now
from django.forms.models import model_to_dict
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables
from psycopg.errors import UniqueViolation

from config.common.errors import ConflictError, require_permission
from outbound.outcome import Fault, Outcome, Result
from publishing.actions.destination_addresses import validate_new_addresses
from publishing.actions.destination_settings import (
    apply_destination_settings,
    get_destination_settings,
)
from publishing.actions.pauses import clear_pause
from publishing.delivery.persistence import add_journal_entry, lock_destination
from publishing.destinations.credentials import (
    CREDENTIALS_UNREADABLE,
    UnreadableCredentialsError,
    decrypt_credentials,
    encrypt_credentials,
)
from publishing.models import Destination, JournalAction, Publication, PublishState
from publishing.models.destination import UNIQUE_NAME_CONSTRAINT
from publishing.models.states import OPEN_STATES

COMMON_FIELDS = (
    "name",
    "kind",
    "timeout_seconds",
    "duplicate_window_seconds",
    "link_from",
    "is_active",
)
CREDENTIALS_DIGEST = "credentials_digest"


class StaleDestinationError(ConflictError):
    """The destination has changed since the caller read it. `destination` is its current state."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(_("This destination was changed after you opened the form."))
        self.destination = destination


@sensitive_variables()
def save_destination(
    user: User,
    values: Mapping[str, Any],
    destination: Destination | None = None,
    *,
    key: str = "",
    snapshot: Mapping[str, Any] | None = None,
) -> Destination:
    """Update `destination` with `values`, or create one if it is None or unsaved.

    `values` holds any of COMMON_FIELDS and of the adapter's settings. A secret that is missing or
    empty is kept, and None removes it. `key` is an idempotency key for creation. `snapshot` is
    the result of `build_snapshot` that `values` are based on: if it is outdated, an update raises
    StaleDestinationError.
    """
    if destination is None or destination.pk is None:
        require_permission(user, "publishing.add_destination")
        validate_new_addresses(Destination(), values)
        with _report_duplicate_name(), transaction.atomic():
            return _create_destination(user, values, key)
    require_permission(user, "publishing.change_destination")
    validate_new_addresses(destination, values)
    with _report_duplicate_name(), transaction.atomic():
        destination = lock_destination(destination.pk)
        is_stale = snapshot is not None and snapshot != build_snapshot(destination)
        # A form that is submitted twice is stale the second time, but overwrites nothing.
        if is_stale and not _is_already_applied(destination, values):
            raise StaleDestinationError(destination)
        return _update_destination(user, values, destination)


def build_snapshot(destination: Destination) -> dict[str, Any]:
    """Return the editable values of `destination` as JSON values, with a digest for its secrets."""
    return {
        **model_to_dict(destination, COMMON_FIELDS),
        **get_destination_settings(destination),
        CREDENTIALS_DIGEST: sha256(destination.sealed_credentials.encode()).hexdigest(),
    }


def check_destination(user: User, destination: Destination) -> Outcome:
    """Test the connection to `destination` without publishing. Call it outside a transaction."""
    require_permission(user, "publishing.change_destination")
    try:
        return asyncio.run(destination.adapter.check())
    except UnreadableCredentialsError:
        return Outcome(
            result=Result.REFUSED, reason=CREDENTIALS_UNREADABLE, fault=Fault.CREDENTIALS
        )


@transaction.atomic
def reencrypt_credentials() -> int:
    """Encrypt all credentials with the current SECRET_KEY, and return the number of destinations.

    Afterwards, they no longer need SECRET_KEY_FALLBACKS.
    """
    destinations = list(
        Destination.objects.exclude(sealed_credentials="").select_for_update(no_key=True)
    )
    for destination in destinations:
        try:
            destination.sealed_credentials = encrypt_credentials(
                decrypt_credentials(destination.sealed_credentials)
            )
        except UnreadableCredentialsError as error:
            raise UnreadableCredentialsError(f"{destination}: {error}") from None
    return Destination.objects.bulk_update(destinations, ["sealed_credentials"])


@contextmanager
def _report_duplicate_name() -> Iterator[None]:
    """Convert a violation of UNIQUE_NAME_CONSTRAINT in the block to a ValidationError."""
    try:
        yield
    except IntegrityError as error:
        match error.__cause__:
            case UniqueViolation(diag=diag) if diag.constraint_name == UNIQUE_NAME_CONSTRAINT:
                message = _("Another destination already has this name.")
                raise ValidationError({"name": message}) from None
        raise


def _is_already_applied(destination: Destination, values: Mapping[str, Any]) -> bool:
    with suppress(ValidationError):
        _apply_values(updated := copy(destination), values)
        return build_snapshot(updated) == build_snapshot(destination)
    return False


def _create_destination(user: User, values: Mapping[str, Any], key: str) -> Destination:
    destination = Destination(creation_key=key and f"{user.pk}:{key}")
    _apply_values(destination, values)
    if not key:
        destination.save()
    else:
        columns = [field.attname for field in Destination._meta.concrete_fields]
        stored, created = Destination.objects.get_or_create(
            {name: getattr(destination, name) for name in columns},
            creation_key=destination.creation_key,
        )
        if (stored.name, _get_address(stored)) != (destination.name, _get_address(destination)):
            raise ConflictError(
                _("This request already created “%(title)s”, with other content.")
                % {"title": stored.name}
            )
        if not created:
            return stored
        destination = stored
    add_journal_entry(destination, JournalAction.DESTINATION_ADDED, user)
    return destination


def _update_destination(
    user: User, values: Mapping[str, Any], destination: Destination
) -> Destination:
    if values.get("kind", destination.kind) != destination.kind:
        raise ValidationError({"kind": _("A destination's kind cannot change. Add a new one.")})
    old_address, old_credentials = _get_address(destination), destination.sealed_credentials
    _apply_values(destination, values)
    publications = Publication.objects.filter(placement__destination=destination)
    changed_fields = [
        name for name, value in _get_address(destination).items() if value != old_address[name]
    ]
    if changed_fields and publications.filter(publish_state__in=OPEN_STATES).exists():
        message = _("The address cannot change while publications wait, are sent or are undecided.")
        raise ValidationError(dict.fromkeys(changed_fields, message))
    destination.save()
    add_journal_entry(destination, JournalAction.DESTINATION_CHANGED, user)
    if destination.sealed_credentials != old_credentials:
        add_journal_entry(destination, JournalAction.CREDENTIALS_CHANGED, user)
        if destination.pause in (Destination.Pause.CREDENTIALS, Destination.Pause.UNKNOWNS):
            clear_pause(destination, user)
    if changed_fields and destination.pause == Destination.Pause.PRIVATE_ADDRESS:
        clear_pause(destination, user)
    # The new settings may let a lookup succeed.
    unknown_publications = publications.filter(publish_state=PublishState.UNKNOWN)
    transaction.on_commit(lambda: unknown_publications.update(lookup_due_at=Now()))
    return destination


def _apply_values(destination: Destination, values: Mapping[str, Any]) -> None:
    """Validate `values` and set them on `destination`, without saving."""
    for name in values.keys() & COMMON_FIELDS:
        setattr(destination, name, values[name])
    destination.clean_fields()
    # A cycle of `link_from` references would block every destination in it.
    source, visited_ids = destination.link_from, {destination.pk}
    while source:
        if source.pk in visited_ids:
            raise ValidationError({"link_from": _("Destinations cannot wait for each other.")})
        visited_ids.add(source.pk)
        source = source.link_from
    if destination.duplicate_window_seconds and not destination.adapter.sends_key:
        message = _("This kind of destination does not drop duplicates. Leave 0.")
        raise ValidationError({"duplicate_window_seconds": message})
    apply_destination_settings(destination, values)


def _get_address(destination: Destination) -> dict[str, Any]:
    """Return the settings that identify where `destination` publishes."""
    settings = get_destination_settings(destination)
    return {name: settings.get(name) for name in destination.adapter.address_fields}
