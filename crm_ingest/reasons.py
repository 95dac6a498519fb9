"""The reasons why a record is rejected, and the warnings about a record that is accepted.

A reason names a field but never quotes its value, which may be personal data. Rows store encoded
reasons (see `config.common.reasons`). Pages show them in the user's language; logs, commands and
Kafka events, which the CRM team also reads, show them in English.
"""

from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason

# The record as a whole.
UNKNOWN_TOPIC = define_reason("record.unknown_topic", _("The topic is not one that we read."))
CORRUPT_BATCH = define_reason(
    "record.corrupt_batch", _("Kafka's batch is damaged, and its records cannot be unpacked.")
)
NO_VALUE = define_reason("record.no_value", _("The record has no value."))
TOO_LARGE = define_reason("record.too_large", _("The value is larger than 1 MiB."))
TOO_DEEP = define_reason("record.too_deep", _("The value is nested more than 32 levels deep."))
NUMBER_TOO_LARGE = define_reason(
    "record.number_too_large", _("The value holds a number that is too large to read.")
)
NOT_UTF8 = define_reason("record.not_utf8", _("The value is not JSON: it is not UTF-8 text."))
JSON_SYNTAX_ERROR = define_reason(
    "record.json_syntax_error", _("The value is not JSON [line %(line)s, column %(column)s].")
)
# The cause of every JSON_SYNTAX_ERROR.
NOT_JSON = define_reason("record.not_json", _("The value is not JSON."))
NOT_A_JSON_OBJECT = define_reason("record.not_an_object", _("The value is not a JSON object."))

# The fields of the payload.
TOO_MANY_RECIPIENTS = define_reason(
    "payload.too_many_recipients", _("The event has more than 10,000 recipients.")
)
NO_TENANT = define_reason("payload.no_tenant", _("TenantId or CompanyId is missing or empty."))
MISSING = define_reason("payload.missing", _("%(field)s is missing."))
EMPTY = define_reason("payload.empty", _("%(field)s is empty."))
NOT_A_LIST = define_reason("payload.not_a_list", _("%(field)s is not a list."))
NOT_AN_OBJECT = define_reason("payload.not_an_object", _("%(field)s is not an object."))
NOT_A_GUID = define_reason("payload.not_a_guid", _("%(field)s is not a Guid."))
NOT_A_DATE = define_reason("payload.not_a_date", _("%(field)s is not an ISO 8601 date."))
NOT_TEXT = define_reason("payload.not_text", _("%(field)s is not text."))
NOT_A_BOOLEAN = define_reason("payload.not_a_boolean", _("%(field)s is not true or false."))
NOT_A_NUMBER = define_reason(
    "payload.not_a_number", _("%(field)s is not a decimal number such as 1250.50.")
)
NOT_A_CURRENCY = define_reason(
    "payload.not_a_currency", _("%(field)s is not a currency code such as RUB.")
)
NOT_A_TRACEPARENT = define_reason(
    "payload.not_a_traceparent", _("%(field)s is not a W3C trace context.")
)
NO_ID_OR_NAME = define_reason("payload.no_id_or_name", _("%(field)s has neither Id nor Name."))
UNMAPPED_ENUM = define_reason(
    "payload.unmapped_enum",
    _("%(field)s is an integer, and CRM_ENUM_NAMES does not map it to a name."),
)

# Warnings.
FIELD_IGNORED = define_reason("payload.field_ignored", _("%(reason)s It was left out."))
UNKNOWN_CHANGE_TYPE = define_reason(
    "payload.unknown_change_type", _("%(field)s is not one that we know. It was skipped.")
)
UNKNOWN_VERSION = define_reason(
    "payload.unknown_version", _("Version is not 1. The event was read as version 1.")
)
# Not translated: a contact update has no receipt, so no page shows this warning.
FIELD_CLEARED = define_reason("payload.field_cleared", "%(field)s is not valid. It was cleared.")
