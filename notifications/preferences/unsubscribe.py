"""The signed unsubscribe link in an email. It is valid for one recipient and one kind."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import quote
from uuid import UUID

from django.conf import settings
from django.core.signing import Signer

# A constant, because reverse() would import the whole admin and API into the dispatcher.
UNSUBSCRIBE_PATH = "unsubscribe/"


@dataclass(frozen=True)
class UnsubscribeLink:
    """A link with no expiry. It survives key rotation while the old key is still configured."""

    user_id: UUID
    kind: str
    language: str

    @classmethod
    def from_token(cls, token: str) -> Self:
        """Return the link that `token` encodes, or raise BadSignature."""
        user_id, language, kind = _build_signer().unsign(token).split(".", 2)
        return cls(UUID(user_id), kind, language)

    @property
    def token(self) -> str:
        return _build_signer().sign(f"{self.user_id.hex}.{self.language}.{self.kind}")

    @property
    def url(self) -> str:
        # The token is in the query string, because Django logs the path of a failed request.
        return f"{settings.SITE_URL}/{UNSUBSCRIBE_PATH}?token={quote(self.token, safe=':')}"


def _build_signer() -> Signer:
    return Signer(
        salt="notifications.unsubscribe",
        fallback_keys=[*settings.SECRET_KEY_FALLBACKS, *settings.RETIRED_SECRET_KEYS],
    )
