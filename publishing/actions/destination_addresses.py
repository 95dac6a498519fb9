"""Refuses a destination's new URLs if they lead to a private or a link-local address."""

import asyncio
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from yarl import URL

from config.common.reasons import format_reason
from outbound.routing import RoutingError, filter_addresses, is_listed_host, resolve_host
from publishing.actions.destination_settings import get_destination_settings
from publishing.destinations import get_adapter_classes
from publishing.destinations.fields import AddressField, is_web_link
from publishing.models import Destination


def validate_new_addresses(destination: Destination, values: Mapping[str, Any]) -> None:
    """Raise ValidationError for each URL in `values` that the HTTP client would refuse.

    This resolves host names, so call it outside a transaction. A name that does not resolve is
    accepted, because every request is checked again. A URL that `destination` already has is not
    checked, so that its other settings can still be changed.
    """
    if not (adapter_class := get_adapter_classes().get(values.get("kind", destination.kind))):
        return
    stored_settings, errors = get_destination_settings(destination), {}
    for name, field in adapter_class.Settings.base_fields.items():
        url = str(values.get(name) or "").strip()
        is_address = name == "url" or isinstance(field, AddressField | forms.URLField)
        if is_address and is_web_link(url) and url != stored_settings.get(name):
            try:
                _check_url(url)
            except RoutingError as error:
                errors[name] = format_reason(error.reason)
            except ValueError:
                errors[name] = _("The host name in this address is not valid.")
    if errors:
        raise ValidationError(errors)


def _check_url(url: str) -> None:
    host = URL(url).raw_host or ""
    filter_addresses(asyncio.run(resolve_host(host)), allow_private=is_listed_host(host))
