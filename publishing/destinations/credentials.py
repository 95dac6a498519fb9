"""Encryption of destination credentials at rest, with a key derived from SECRET_KEY."""

import json
from base64 import urlsafe_b64encode
from collections.abc import Mapping

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables

from config.common.reasons import define_reason, format_reason_in_english

CREDENTIALS_UNREADABLE = define_reason(
    "publishing.credentials_unreadable",
    _(
        "The saved credentials cannot be decrypted. Enter them again, "
        "or put the previous SECRET_KEY in SECRET_KEY_FALLBACKS."
    ),
)

# This is not a module path. Changing it makes all stored credentials undecryptable.
KEY_SALT = "publishing.credentials"


class UnreadableCredentialsError(Exception):
    """Neither SECRET_KEY nor any of SECRET_KEY_FALLBACKS decrypts the stored credentials."""


@sensitive_variables()
def encrypt_credentials(credentials: Mapping[str, str]) -> str:
    """Return `credentials` encrypted with SECRET_KEY, or an empty string if there are none."""
    if not credentials:
        return ""
    return _build_cipher().encrypt(json.dumps(credentials).encode()).decode()


@sensitive_variables()
def decrypt_credentials(ciphertext: str) -> dict[str, str]:
    """Return the credentials in `ciphertext`, or raise `UnreadableCredentialsError`."""
    try:
        return dict(json.loads(_build_cipher().decrypt(ciphertext))) if ciphertext else {}
    except InvalidToken:
        raise UnreadableCredentialsError(format_reason_in_english(CREDENTIALS_UNREADABLE)) from None


def _build_cipher() -> MultiFernet:
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    keys = (salted_hmac(KEY_SALT, "", secret, algorithm="sha256") for secret in secrets)
    return MultiFernet(Fernet(urlsafe_b64encode(key.digest())) for key in keys)
