"""The authentication and the base view of the recipient API."""

from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from rest_framework import authentication, exceptions, permissions, serializers, status
from rest_framework.request import Request
from rest_framework.views import APIView

from notifications.inbox.authentication import (
    Identity,
    InvalidTokenError,
    JwksUnavailableError,
    authenticate_token,
)


class ServiceUnavailable(exceptions.APIException):
    """A temporary failure, after which the client may retry."""

    status_code = status.HTTP_503_SERVICE_UNAVAILABLE
    default_code = "unavailable"


class RecipientAuthentication(authentication.BaseAuthentication):
    """Reads a bearer token from the Authorization header, and sets `request.auth` to its Identity.

    A cookie would need CSRF protection, and a query parameter would be logged by proxies.
    """

    def authenticate(self, request: Request) -> tuple[None, Identity] | None:
        scheme, _space, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        try:
            return None, authenticate_token(token.strip())
        except InvalidTokenError as error:
            raise exceptions.AuthenticationFailed(str(error)) from None
        except JwksUnavailableError:
            raise ServiceUnavailable(
                _("The platform's keys cannot be read. Try again later.")
            ) from None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class RecipientScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    """Describes RecipientAuthentication in the OpenAPI schema."""

    target_class = RecipientAuthentication
    name = "recipientToken"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {
            "type": "http",
            "scheme": "bearer",
            "description": "The platform's JWT, whose `sub` is the user id, or a link's token.",
        }


class HasRecipientToken(permissions.BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        return request.auth is not None


class RecipientView(APIView):
    """A view of the authenticated recipient's data.

    The user id comes only from the token, so a request cannot refer to another recipient.
    """

    authentication_classes = [RecipientAuthentication]
    permission_classes = [HasRecipientToken]

    @property
    def identity(self) -> Identity:
        assert isinstance(self.request.auth, Identity)
        return self.request.auth

    @property
    def user_id(self) -> UUID:
        return self.identity.user_id


def build_position_field(**options: Any) -> serializers.IntegerField:
    """Return a field for an inbox position, which is a non-negative bigint."""
    return serializers.IntegerField(min_value=0, max_value=2**63 - 1, **options)
