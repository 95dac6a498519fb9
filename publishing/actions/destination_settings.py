"""Converts an adapter's settings between its form and the columns of a destination."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from config.common.reasons import format_reason
from publishing.destinations.credentials import (
    CREDENTIALS_UNREADABLE,
    UnreadableCredentialsError,
    encrypt_credentials,
)
from publishing.destinations.fields import AddressField, SecretField
from publishing.models import Destination


def get_destination_settings(destination: Destination) -> dict[str, Any]:
    """Return the values of the adapter's settings, except for the secrets."""
    return {"url": destination.url, **destination.options}


@sensitive_variables()
def apply_destination_settings(destination: Destination, values: Mapping[str, Any]) -> None:
    """Validate `values` with the adapter's form, and set them on `destination` without saving.

    A setting that is missing from `values`, or a secret that is empty, keeps its stored value.
    """
    adapter, old_settings = destination.adapter, get_destination_settings(destination)
    fields = adapter.Settings.base_fields
    secrets = {name: field for name, field in fields.items() if isinstance(field, SecretField)}
    submitted = {
        name: values[name]
        for name in values.keys() & fields
        if name not in secrets or values[name] != ""
    }
    try:
        old_credentials = adapter.credentials
    except UnreadableCredentialsError:
        if not submitted.keys() & secrets:
            message = format_reason(CREDENTIALS_UNREADABLE)
            raise ValidationError(dict.fromkeys(secrets, message) or message) from None
        old_credentials = {}
    form = adapter.Settings(old_settings | old_credentials | submitted)
    # A stored secret stays usable even if its field's validators have become stricter.
    for name in secrets.keys() & old_credentials:
        if form.data[name] == old_credentials[name]:
            form.fields[name].validators = []
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    cleaned = form.cleaned_data

    # Otherwise a user who may edit the URL could have a write-only secret sent to their own host.
    if get_origins(fields, cleaned) - get_origins(fields, old_settings):
        reused_secrets = [
            name
            for name, field in secrets.items()
            if field.sent and name in old_credentials and name not in submitted
        ]
        if reused_secrets:
            message = _("Enter this again for the new address.")
            raise ValidationError(dict.fromkeys(reused_secrets, message))
    credentials = adapter.default_credentials()
    credentials = credentials | {name: cleaned[name] for name in secrets if cleaned[name]}
    if credentials != old_credentials:
        destination.sealed_credentials = encrypt_credentials(credentials)
    destination.url = cleaned.get("url", "")
    destination.options = {
        name: value for name, value in cleaned.items() if name != "url" and name not in secrets
    }


def get_origins(
    fields: Mapping[str, forms.Field], values: Mapping[str, Any]
) -> set[tuple[str, str]]:
    """Return the scheme and the network location of each URL that `values` has for `fields`."""
    urls = [values.get(name) for name, field in fields.items() if isinstance(field, AddressField)]
    return {urlsplit(url)[:2] for url in urls if isinstance(url, str) and url}
