"""The form for a destination's settings."""

import json
from copy import deepcopy
from typing import Any
from uuid import uuid4

from django import forms
from django.forms.models import fields_for_model, model_to_dict
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables

from publishing.actions.destinations import CREDENTIALS_DIGEST, build_snapshot
from publishing.destinations.credentials import UnreadableCredentialsError
from publishing.destinations.fields import SecretField
from publishing.models import Destination

DELIVERY_FIELDS = ["timeout_seconds", "duplicate_window_seconds", "link_from", "is_active"]


class DestinationForm(forms.Form):
    """The fields that all destinations have, plus those of `destination.adapter.Settings`."""

    # The idempotency key for creating the destination.
    key = forms.CharField(required=False, max_length=200, widget=forms.HiddenInput)
    # The stored values that the form was opened with.
    snapshot = forms.JSONField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, destination: Destination) -> None:
        self.destination = destination
        adapter = destination.adapter
        common_fields = ["name", *DELIVERY_FIELDS]
        snapshot = build_snapshot(destination) if destination.pk else {}
        initial = model_to_dict(destination, common_fields) | snapshot
        super().__init__(data, initial=initial | {"key": uuid4().hex, "snapshot": snapshot})

        self.fields |= fields_for_model(Destination, common_fields)
        other_destinations = Destination.objects.exclude(pk=destination.pk)
        self.fields["link_from"].queryset = other_destinations  # type: ignore[attr-defined]
        if not adapter.sends_key:
            del self.fields["duplicate_window_seconds"]

        try:
            stored_secret_names = set(adapter.credentials)
        except UnreadableCredentialsError:
            stored_secret_names = set()
        self.removable_secret_names: list[str] = []
        for name, field in deepcopy(adapter.Settings.base_fields).items():
            self.fields[name] = field
            if isinstance(field, SecretField) and name in stored_secret_names:
                # An empty input keeps a stored secret, so removing one takes a checkbox.
                field.widget.attrs["placeholder"] = gettext("Saved. Leave empty to keep it.")
                if not field.required and name not in adapter.default_credentials():
                    self.removable_secret_names.append(name)
                    self.fields[f"remove_{name}"] = forms.BooleanField(
                        label=_("Remove the saved value"), required=False
                    )
                field.required = False

    def clean_snapshot(self) -> dict[str, Any]:
        """Return the snapshot. A missing one is empty, which makes the form stale."""
        snapshot = self.cleaned_data["snapshot"]
        return snapshot if isinstance(snapshot, dict) else {}

    @property
    def connection_fields(self) -> list[forms.BoundField]:
        return [field for field in self.visible_fields() if field.name not in DELIVERY_FIELDS]

    @property
    def delivery_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in DELIVERY_FIELDS if name in self.fields]

    @property
    def values(self) -> dict[str, Any]:
        """The input for `actions.save_destination`, in which None removes a secret."""
        removed_secrets = {
            name: None
            for name in self.removable_secret_names
            if self.cleaned_data[f"remove_{name}"] and not self.cleaned_data[name]
        }
        return self.cleaned_data | removed_secrets | {"kind": self.destination.kind}

    @sensitive_variables()
    def rebase(self, destination: Destination) -> DestinationForm:
        """Return a form for the newer `destination`, with the edits made in this valid form.

        The fields that were not edited take their values from `destination`, so that submitting
        the new form does not revert them.
        """
        old_values, new_values = self.cleaned_data["snapshot"], build_snapshot(destination)
        data = {field.name: field.data for field in self} | {"snapshot": json.dumps(new_values)}
        for name in new_values.keys() & old_values.keys() & self.fields.keys():
            if not self.fields[name].has_changed(old_values[name], data[name]):
                data[name] = new_values[name]
        return DestinationForm(data, destination)

    def describe_changes(self, destination: Destination) -> list[tuple[str, object]]:
        """Return the label and the value of each setting that the newer `destination` changed."""
        old_values, new_values = self.cleaned_data["snapshot"], build_snapshot(destination)
        changed_names = {name for name in new_values if old_values.get(name) != new_values[name]}
        shown_values = new_values | {"link_from": destination.link_from}
        changes = [
            (str(capfirst(field.label)), _format_value(shown_values[field.name]))
            for field in self.visible_fields()
            if field.name in changed_names
        ]
        if CREDENTIALS_DIGEST in changed_names:
            changes.append((gettext("Credentials"), gettext("replaced")))
        return changes


def _format_value(value: object) -> object:
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    return "—" if value in (None, "") else value
