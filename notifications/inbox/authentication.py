"""Authenticates recipients by the platform's JWT or by a link token that this app signs."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from uuid import UUID

import jwt
import structlog
from django.conf import settings
from django.contrib.auth.models import User
from django.core.signing import BadSignature, Signer
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from jwt.exceptions import InvalidSubjectError

from config.common.errors import require_permission
from notifications.kinds.registry import get_interface_language
from notifications.models import Contact
from notifications.preferences.recipients import load_recipients

log = structlog.get_logger(__name__)

LINK_PREFIX = "link."
PUBLIC_KEY_ALGORITHMS = (
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)
# Leeway for `nbf` and `iat`, because the platform's clock may be ahead. `exp` has no leeway.
CLOCK_SKEW_SECONDS = 60


class InvalidTokenError(Exception):
    """The token was rejected. The message gives the cause, and never includes the token."""


class JwksUnavailableError(Exception):
    """The token could not be verified, because JWT_JWKS_URL returned no usable keys."""


@dataclass(frozen=True)
class Identity:
    """An authenticated recipient, and the expiry time of their token."""

    user_id: UUID
    expires_at: datetime

    @property
    def remaining_seconds(self) -> float:
        return (self.expires_at - timezone.now()).total_seconds()


@dataclass(frozen=True)
class PageLinks:
    """The URLs of a recipient's pages, and the link token that they contain."""

    inbox_url: str
    settings_url: str
    token: str
    expires_at: datetime


def authenticate_token(token: str) -> Identity:
    """Return the identity in `token`, which is a link token or the platform's JWT.

    Raises InvalidTokenError or JwksUnavailableError.
    """
    identity = decode_link_token(token) if token.startswith(LINK_PREFIX) else decode_jwt(token)
    if identity.remaining_seconds <= 0:
        raise InvalidTokenError(_("The token has expired."))
    return identity


def create_link_identity(user_id: UUID) -> Identity:
    """Return an identity for `user_id` that expires after INBOX_LINK_LIFETIME."""
    expires_at = timezone.now().replace(microsecond=0) + settings.INBOX_LINK_LIFETIME
    return Identity(user_id, expires_at)


def issue_link_identity(identity: Identity) -> Identity:
    """Return a link identity that expires no later than `identity.expires_at`.

    Otherwise a user whom the platform has disabled could extend access by exchanging tokens.
    """
    max_expires_at = create_link_identity(identity.user_id).expires_at
    expires_at = min(max_expires_at, identity.expires_at.replace(microsecond=0))
    return Identity(identity.user_id, expires_at)


def issue_link_identity_on_behalf(user: User, user_id: UUID) -> Identity:
    """Return a link identity for the recipient `user_id`, at the request of `user`.

    A link can read messages and change settings, so `user` must have permission to do both.
    """
    require_permission(user, "notifications.view_personal_data")
    require_permission(user, "notifications.change_recipientsettings")
    log.info("inbox-link-issued", account=user.pk, recipient=user_id)
    return create_link_identity(user_id)


def build_page_links(identity: Identity) -> PageLinks:
    """Return signed URLs of the inbox and settings pages of `identity`, in its language."""
    token = sign_link_token(identity)
    recipient = load_recipients([identity.user_id])[identity.user_id]
    language = get_interface_language(recipient.locale)
    inbox_url, settings_url = (
        f"{settings.SITE_URL}{reverse(url_name)}?lang={language}#token={token}"
        for url_name in ("recipient:inbox-page", "recipient:settings-page")
    )
    return PageLinks(inbox_url, settings_url, token, identity.expires_at)


def sign_link_token(identity: Identity) -> str:
    """Return `identity` as a token of the form `link.<user id>.<expiry>.<signature>`."""
    expiry = int(identity.expires_at.timestamp())
    return _get_signer().sign(f"{LINK_PREFIX}{identity.user_id.hex}.{expiry}")


def decode_link_token(token: str) -> Identity:
    """Verify the signature of `token` and return its identity. Expiry is not checked."""
    try:
        user_id, expiry = _get_signer().unsign(token).removeprefix(LINK_PREFIX).split(".")
    except BadSignature:
        raise InvalidTokenError(_("The token is not valid.")) from None
    # The platform controls the lifetime of its JWTs, but only this check can revoke a link.
    is_revoked = Q(deleted=True) | Q(account__is_active=False) | Q(account__is_staff=False)
    if Contact.objects.filter(is_revoked, pk=user_id).exists():
        raise InvalidTokenError(_("The contact was deleted, or its account was closed."))
    return Identity(UUID(user_id), datetime.fromtimestamp(int(expiry), UTC))


def decode_jwt(token: str) -> Identity:
    """Verify the JWT `token` and return its identity. Expiry is not checked."""
    try:
        key, algorithm = get_verification_key(token)
        claims = jwt.decode(
            token,
            key,
            algorithms=[algorithm],
            audience=settings.JWT_AUDIENCE,
            issuer=settings.JWT_ISSUER,
            leeway=CLOCK_SKEW_SECONDS,
            options={
                "require": ["exp", "sub"],
                "verify_exp": False,
                "verify_aud": bool(settings.JWT_AUDIENCE),
            },
        )
        return Identity(UUID(claims["sub"]), datetime.fromtimestamp(claims["exp"], UTC))
    except jwt.MissingRequiredClaimError as error:
        raise InvalidTokenError(_("The token has no “%s” claim.") % error.claim) from None
    except jwt.InvalidAudienceError, jwt.InvalidIssuerError:
        raise InvalidTokenError(_("The token has the wrong audience or issuer.")) from None
    except InvalidSubjectError, ValueError, TypeError, OverflowError, OSError:
        message = _("The token's “sub” must be a UUID, and its “exp” a time in seconds.")
        raise InvalidTokenError(message) from None
    except jwt.PyJWTError:
        raise InvalidTokenError(_("The token is not valid.")) from None


def get_verification_key(token: str) -> tuple[jwt.Key | jwt.PyJWK, str]:
    """Return the key and the algorithm that verify the JWT `token`.

    Its unverified header only selects among configured keys, each bound to one algorithm.
    """
    header = jwt.get_unverified_header(token)
    algorithm = header.get("alg")
    if algorithm == "HS256" and settings.JWT_SECRET:
        return jwt.Key.load(settings.JWT_SECRET, algorithm), algorithm
    if algorithm not in PUBLIC_KEY_ALGORITHMS or not settings.JWT_JWKS_URL:
        raise InvalidTokenError(_("No key is configured for the token's algorithm."))

    client = _get_jwks_client(settings.JWT_JWKS_URL)
    try:
        return client.get_signing_key(header.get("kid", "")), algorithm
    except (jwt.PyJWTError, ValueError, OSError) as error:
        key_cache = client.jwk_set_cache
        if type(error) is jwt.PyJWKClientError and key_cache and key_cache.get():
            raise  # The key set was fetched, and does not contain this key id.
        log.warning("jwks-unavailable", error=type(error).__name__)
        raise JwksUnavailableError from None


def _get_signer() -> Signer:
    # The salt is not a module path. Changing it invalidates every issued link.
    return Signer(salt="notifications.inbox", sep=".")


@cache
def _get_jwks_client(url: str) -> jwt.PyJWKClient:
    """Return the shared client for `url`.

    It caches keys for five minutes. Unknown key ids cause at most two refetches a minute.
    """
    return jwt.PyJWKClient(url, timeout=5, headers={"User-Agent": "Vestnik"})
