"""The form in which an operator changes a recipient's own settings at the recipient's request."""

from collections import defaultdict
from typing import Any

from django import forms
from django.conf import settings
from django.utils.translation import gettext_lazy as _

from notifications.admin.contact_forms import ChangeTrackingForm, get_time_zone_choices
from notifications.kinds.registry import NotificationKind
from notifications.models import Channel, Contact
from notifications.preferences.actions import update_settings
from notifications.preferences.resolver import load_settings, resolve_kind_preferences

TIME_WIDGET = forms.TimeInput({"type": "time"}, format="%H:%M")


class SettingsForm(ChangeTrackingForm):
    """The general settings of `contact`, and a checkbox named `<kind>.<channel>` for each pair."""

    muted = forms.BooleanField(label=_("Mute all but critical notifications"), required=False)
    subscribed = forms.BooleanField(label=_("Subscribed to published articles"), required=False)
    quiet_start = forms.TimeField(label=_("Quiet hours start"), required=False, widget=TIME_WIDGET)
    quiet_end = forms.TimeField(label=_("Quiet hours end"), required=False, widget=TIME_WIDGET)
    locale = forms.ChoiceField(
        label=_("Their own language"), required=False, choices=[("", "—"), *settings.LANGUAGES]
    )
    time_zone = forms.ChoiceField(
        label=_("Their own time zone"), required=False, choices=get_time_zone_choices
    )

    def __init__(self, data: Any, contact: Contact, *, editable: bool) -> None:
        recipient_settings = load_settings(contact.pk)
        initial = forms.model_to_dict(recipient_settings, fields=list(self.base_fields))
        super().__init__(data, initial=initial, prefix="settings")
        self._user_id = contact.pk
        self._kinds = []
        for kind_preferences in resolve_kind_preferences(
            recipient_settings.choices, Channel.values, is_staff=bool(contact.account_id)
        ):
            kind = kind_preferences.kind
            self._kinds.append(kind)
            for preference in kind_preferences.channels:
                label = f"{kind.label}: {Channel(preference.channel).label}"
                self.fields[f"{kind.name}.{preference.channel}"] = forms.BooleanField(
                    required=False,
                    initial=preference.enabled,
                    disabled=preference.locked,
                    widget=forms.CheckboxInput({"aria-label": label}),
                )
        for field in self.fields.values():
            field.disabled |= not editable
        self.track_initial_values()

    @property
    def general_fields(self) -> list[forms.BoundField]:
        """The fields that apply to every kind."""
        return [self[name] for name in self.base_fields]

    @property
    def kind_groups(self) -> dict[str, list[tuple[NotificationKind, list[forms.BoundField]]]]:
        """Each kind with its checkboxes, by the kind's group."""
        groups = defaultdict(list)
        for kind in self._kinds:
            checkboxes = [self[f"{kind.name}.{channel}"] for channel in Channel]
            groups[str(kind.group)].append((kind, checkboxes))
        return dict(groups)

    def save(self) -> None:
        """Save only the fields that the operator changed."""
        changes = self.changes
        choices: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        for name in changes.keys() - self.base_fields.keys():
            kind, _separator, channel = name.rpartition(".")
            choices[kind][channel] = changes.pop(name)
        update_settings(self._user_id, choices=choices, **changes)
