"""The forms of the contact and subscriber pages."""

import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from notifications.contacts.validators import MAX_NAME_LENGTH, clean_email, get_time_zone_names
from notifications.models import Contact

MAX_UPLOAD_MEGABYTES = 10
MAX_EMAIL_COUNT = 1000
# Matches `Anna Sokolova <anna@example.com>`, as copied from a mail client.
_NAMED_ADDRESS_PATTERN = re.compile(
    r'(?<![^\s,;])(?:"[^"\n]{0,100}" *|[^,;@<\n]{0,100})<([^<>]{0,254})>'
)


class ChangeTrackingForm(forms.Form):
    """A form that saves only edited fields, so that a stale page reverts no concurrent change."""

    def track_initial_values(self) -> None:
        """Post each field's rendered value too, for `changed_data` to compare with."""
        for field in self.fields.values():
            field.show_hidden_initial = True

    @property
    def changes(self) -> dict[str, Any]:
        """The cleaned values of the fields that the user edited."""
        return {name: self.cleaned_data[name] for name in self.changed_data}


def get_time_zone_choices() -> list[tuple[str, str]]:
    """Return a blank choice, followed by every time zone."""
    return [("", "—"), *((name, name) for name in sorted(get_time_zone_names()))]


class ContactForm(ChangeTrackingForm):
    """The editable details of `contact`. Its addresses are included only if `is_unmasked`."""

    full_name = forms.CharField(label=_("Full name"), required=False, max_length=MAX_NAME_LENGTH)
    email = forms.CharField(label=_("Email"), required=False)
    phone = forms.CharField(label=_("Phone"), required=False)
    locale = forms.CharField(label=_("Language"), required=False)
    time_zone = forms.ChoiceField(
        label=_("Time zone"), required=False, choices=get_time_zone_choices
    )

    def __init__(self, data: Any, contact: Contact, *, is_unmasked: bool) -> None:
        names = set(self.base_fields)
        if not is_unmasked:
            names -= {"email", "phone"}
        if contact.account_id:
            names -= {"email", "full_name"}  # These are copied from the staff account.
        super().__init__(data, initial={name: getattr(contact, name) for name in names})
        self.fields = {name: field for name, field in self.fields.items() if name in names}
        self.track_initial_values()


class ImportForm(forms.Form):
    """A CSV file and its encoding."""

    file = forms.FileField(
        label=_("CSV file"), widget=forms.FileInput({"accept": ".csv,.tsv,.txt"})
    )
    encoding = forms.ChoiceField(
        label=_("Encoding"),
        choices=[
            ("utf-8", "UTF-8"),
            ("cp1251", _("Windows-1251 (Russian Excel's plain CSV)")),
            ("cp1252", "Windows-1252"),
            ("utf-16", _("UTF-16 (Excel's Unicode text)")),
        ],
    )

    def clean_file(self) -> UploadedFile[bytes]:
        file: UploadedFile[bytes] = self.cleaned_data["file"]
        if (file.size or 0) > MAX_UPLOAD_MEGABYTES * 2**20:
            message = gettext(
                "The file is over %d MB. Split it, or use the import_contacts command."
            )
            raise ValidationError(message % MAX_UPLOAD_MEGABYTES)
        return file


class SubscriptionsForm(forms.Form):
    """A list of emails, and whether to subscribe or unsubscribe them."""

    emails = forms.CharField(
        label=_("Email addresses"),
        widget=forms.Textarea({"rows": 8}),
        help_text=_("One on a line, or separated by commas."),
    )
    subscribed = forms.TypedChoiceField(
        label=_("Published articles"),
        choices=[(1, _("Subscribe them")), (0, _("Unsubscribe them"))],
        coerce=lambda value: value == "1",
        initial=1,
        widget=forms.RadioSelect,
    )

    def clean_emails(self) -> list[str]:
        """Return the distinct emails, without display names."""
        tokens = re.findall(
            r"[^\s,;]+", _NAMED_ADDRESS_PATTERN.sub(r" \1 ", self.cleaned_data["emails"])
        )
        if len(tokens) > MAX_EMAIL_COUNT:
            message = gettext("Give at most %d addresses, or import a file.")
            raise ValidationError(message % MAX_EMAIL_COUNT)
        emails, errors = {}, []
        for token in tokens:
            try:
                emails[token.lower()] = clean_email(token)
            except ValidationError as error:
                errors.append(f"{token}: {error.messages[0]}")
        if errors:
            raise ValidationError(errors)
        return list(emails.values())
