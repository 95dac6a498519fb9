"""The API through which an identity service updates contacts."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from notifications.contacts.merge import FIELDS, ContactUpdate, UpdateResult, clean_contact_update
from notifications.contacts.sync import apply_contact_updates

MAX_CONTACTS_PER_REQUEST = 1000
INVALID_RESULT = "invalid"


def _build_text_field(help_text: str) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_null=True, allow_blank=True, help_text=help_text
    )


class ContactSerializer(serializers.Serializer[Any]):
    """A field that is left out stays as it is. One that is null or blank is cleared."""

    user_id = serializers.UUIDField(required=False, help_text="Left out only for a subscriber.")
    tenant_id = serializers.UUIDField(required=False, allow_null=True)
    full_name = _build_text_field("Shortened to 200 characters.")
    email = _build_text_field("The domain may be international.")
    phone = _build_text_field("With a country code, or local to PHONE_REGION.")
    locale = _build_text_field("Such as ru or en-US.")
    time_zone = _build_text_field("An IANA or a Windows name.")
    updated_at = serializers.DateTimeField(
        required=False, allow_null=True, help_text="When the source made the change."
    )
    subscribed = serializers.BooleanField(required=False, allow_null=True)
    deleted = serializers.BooleanField(required=False)

    def run_validation(self, data: Any = None) -> ContactUpdate | ValidationError:
        """Validate `data` with `clean_contact_update`. The fields above only define the schema.

        An error is returned instead of raised, so that an invalid item does not fail its batch.
        """
        if not isinstance(data, dict):
            return ValidationError({"non_field_errors": _("Expected an object.")})
        if data.keys() - FIELDS.keys():
            message = _("The only fields are %s.") % ", ".join(FIELDS)
            return ValidationError({"non_field_errors": message})
        try:
            return clean_contact_update(data)
        except ValidationError as error:
            return error


class ContactBatchSerializer(serializers.Serializer[Any]):
    contacts = serializers.ListSerializer[Any](
        child=ContactSerializer(), max_length=MAX_CONTACTS_PER_REQUEST
    )


ContactResults = inline_serializer(
    "ContactResults",
    {
        "results": inline_serializer(
            "ContactResult",
            {
                "result": serializers.ChoiceField([*UpdateResult.values, INVALID_RESULT]),
                "errors": serializers.DictField(
                    child=serializers.ListField(child=serializers.CharField())
                ),
            },
            many=True,
            help_text="One for each contact, in order.",
        )
    },
)


class CanImportContacts(permissions.BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        return request.user.has_perm("notifications.import_contacts")


class ContactsView(APIView):
    permission_classes = [CanImportContacts]

    @extend_schema(
        operation_id="contacts_update",
        summary="Add, change and delete contacts",
        request=ContactBatchSerializer,
        responses=ContactResults,
    )
    def post(self, request: Request) -> Response:
        """The valid contacts are applied in one transaction. Repeating a request is safe."""
        batch = ContactBatchSerializer(data=request.data)
        batch.is_valid(raise_exception=True)
        items = batch.validated_data["contacts"]
        results = iter(
            apply_contact_updates([item for item in items if isinstance(item, ContactUpdate)])
        )
        item_results = [
            {"result": INVALID_RESULT, "errors": item.message_dict}
            if isinstance(item, ValidationError)
            else {"result": next(results), "errors": {}}
            for item in items
        ]
        return Response({"results": item_results})
