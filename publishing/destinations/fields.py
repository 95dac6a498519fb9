"""Form fields and URL validators for `Adapter.Settings`."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

URL_LIMIT = 2000


def is_web_link(text: str) -> bool:
    """Return whether `text` is an absolute HTTP(S) URL of at most URL_LIMIT characters.

    Unlike Django's URLValidator, this accepts the single-label host names of a private network.
    """
    try:
        parts = urlsplit(text)
        has_host = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_host and text.isprintable() and " " not in text and len(text) <= URL_LIMIT


def validate_link(text: str) -> None:
    """Raise ValidationError unless `is_web_link(text)`."""
    if not is_web_link(text):
        raise ValidationError(_("Enter a full address that starts with https:// or http://."))


class AddressField(forms.CharField):
    """An HTTP(S) URL that the adapter sends requests to.

    Validation rejects embedded credentials. Saving a destination also checks the host's addresses.
    """

    widget = forms.URLInput

    def validate(self, value: str) -> None:
        super().validate(value)
        if not value:
            return
        validate_link(value)
        if "@" in urlsplit(value).netloc:
            raise ValidationError(_("Keep the user name and password out of the address."))


class SecretField(forms.CharField):
    """A write-only setting, stored encrypted and exposed as `Adapter.credentials[name]`.

    The value must be printable ASCII. Submitting the field empty keeps the saved value.

    `sent` is whether the value is transmitted to the service, unlike a signing key. If it is, the
    user must enter it again when an `AddressField` changes to another scheme, host or port.
    """

    def __init__(self, *, sent: bool = True, **kwargs: Any) -> None:
        widget = forms.PasswordInput({"autocomplete": "new-password"})
        super().__init__(max_length=4000, widget=widget, **kwargs)
        self.sent = sent

    def validate(self, value: str) -> None:
        super().validate(value)
        if not (value.isascii() and value.isprintable()):
            raise ValidationError(_("Use only Latin letters, digits and punctuation, on one line."))
