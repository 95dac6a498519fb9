"""Validators for contact fields.

Each `clean_*` function takes non-blank `text`, and returns the value to store or raises
ValidationError. No message includes `text`: it is personal data, and the messages are written to
logs and dead letters.
"""

import re
from datetime import UTC, datetime
from functools import cache, lru_cache
from uuid import UUID
from zoneinfo import available_timezones

import phonenumbers
from babel.core import get_global
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import EmailValidator
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.common.text import sanitize_db_text
from notifications.kinds.registry import get_language_code
from outbound.clients.smtp.mime import MAX_ADDRESS_LENGTH, encode_domain

MAX_NAME_LENGTH = 200
MAX_PHONE_LENGTH = len("+") + 15

_INVALID_EMAIL_MESSAGE = gettext_lazy("This is not an email address.")
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_LOCAL_PART_PATTERN = re.compile(rf"{_ATOM}(?:\.{_ATOM})*", re.ASCII)
# A spreadsheet marks text with a leading apostrophe. Letters are not allowed, although
# phonenumbers would accept them: 7.916E+10 is a number that a spreadsheet has rounded.
_PHONE_PATTERN = re.compile(r"'?[\s(]*(?P<plus>\+?)(?P<digits>[0-9\s().\-\u2010-\u2015]+)")
_LOCALE_PATTERN = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{2,8})*", re.IGNORECASE | re.ASCII)
_DAY_FIRST_PATTERN = re.compile(r"^(\d\d?)\.(\d\d?)\.(\d{4}),?")
_YEAR_FIRST_PATTERN = re.compile(r"^(\d{4})[./](\d\d)[./](\d\d)")
_ONE_DIGIT_HOUR_PATTERN = re.compile(r" (\d:)")
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "да", "истина"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "нет", "ложь"), False),
}


def clean_id(text: str) -> UUID | None:
    """Return `text` as a UUID, or None for the nil UUID, which .NET sends for a missing id."""
    try:
        value = UUID(text)
    except ValueError:
        raise ValidationError(_("This is not a UUID.")) from None
    return value if value.int else None


# Cached, because many contacts have the same tenant.
clean_tenant_id = lru_cache(maxsize=4096)(clean_id)


def clean_name(text: str) -> str:
    """Return `text` with its whitespace collapsed, truncated to MAX_NAME_LENGTH."""
    return sanitize_db_text(" ".join(text.replace("\0", " ").split()), MAX_NAME_LENGTH)


def clean_email(text: str) -> str:
    """Return `text` with its domain in lower-case ASCII, which every mail server accepts."""
    local_part, _at, domain = text.rpartition("@")
    if len(text) <= MAX_ADDRESS_LENGTH and _LOCAL_PART_PATTERN.fullmatch(local_part):
        email = f"{local_part}@{_clean_domain(domain)}"
        if len(email) <= MAX_ADDRESS_LENGTH:
            return email
    raise ValidationError(_INVALID_EMAIL_MESSAGE)


def clean_phone(text: str) -> str:
    """Return `text` in E.164 format. A number without a country code is local to PHONE_REGION."""
    if phone := parse_phone(text, settings.PHONE_REGION):
        return phone
    raise ValidationError(_("This is not a whole phone number, such as +7 916 123-45-67."))


def parse_phone(text: str, region: str) -> str | None:
    """Return `text` in E.164 format, or None unless it is exactly one complete number.

    A number without a country code is local to `region`. A possible length is usually enough,
    so that ranges allocated after the release of phonenumbers are accepted.
    """
    if not (match := _PHONE_PATTERN.fullmatch(text)):
        return None
    digits = re.sub(r"\D+", "", match["digits"])
    try:
        number = phonenumbers.parse(match["plus"] + digits, region)
    except phonenumbers.NumberParseException:
        return None
    phone = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    country_code = number.country_code or 0
    is_read_as_local = not match["plus"] and phone == f"+{country_code}{digits}"
    has_country_code = is_read_as_local and digits.startswith(str(country_code))

    length_check = phonenumbers.is_possible_number_with_reason(number)
    if length_check != phonenumbers.ValidationResult.IS_POSSIBLE or len(phone) > MAX_PHONE_LENGTH:
        # `parse` misses a dropped plus if the number belongs to another region with the same
        # country code, such as 7 495 123-45-67 in Kazakhstan.
        return parse_phone(f"+{digits}", region) if has_country_code else None

    # A prefix can make up for a missing digit: 8 916 123-45-6 is as long as 812 123-45-67.
    # If `parse` kept what looks like a prefix, the number must be in an allocated range.
    if is_read_as_local:
        has_prefix = has_country_code or _has_trunk_prefix(digits, region)
    else:
        main_region = phonenumbers.region_code_for_country_code(country_code)
        has_prefix = bool(number.italian_leading_zero) and _has_trunk_prefix("0", main_region)
    return None if has_prefix and not phonenumbers.is_valid_number(number) else phone


@lru_cache(maxsize=256)
def clean_locale(text: str) -> str:
    """Return the language of the locale `text`. Only the language selects a template."""
    if not _LOCALE_PATTERN.fullmatch(text):
        raise ValidationError(_("This is not a language code, such as ru or en-US."))
    return get_language_code(text)


def clean_time_zone(text: str) -> str:
    """Return the IANA name for `text`, a case-insensitive IANA or Windows time zone name."""
    if time_zone := _get_time_zone_aliases().get(text.casefold()):
        return time_zone
    raise ValidationError(_("This is not a time zone, such as Europe/Moscow."))


def clean_timestamp(text: str) -> datetime:
    """Parse `text` as ISO 8601 or as `31.01.2027 9:30`, and return it in UTC.

    A time without an offset is in TIME_ZONE.
    """
    if match := _DAY_FIRST_PATTERN.match(text):
        day, month, year = match.groups()
        text = f"{year}-{month:0>2}-{day:0>2}{text[match.end() :]}"
    text = _YEAR_FIRST_PATTERN.sub(r"\1-\2-\3", text)
    text = _ONE_DIGIT_HOUR_PATTERN.sub(r" 0\1", text).upper()
    try:
        timestamp = datetime.fromisoformat(text)
        time_zone = timestamp.tzinfo or timezone.get_default_timezone()
        return timestamp.replace(tzinfo=time_zone).astimezone(UTC)
    except ValueError, OverflowError:
        raise ValidationError(
            _("Write the date so that it reads one way only, such as 2027-01-31 09:30.")
        ) from None


def clean_boolean(text: str) -> bool:
    """Parse `text` as an English or Russian spelling of true or false."""
    if (value := _BOOLEANS.get(text.casefold())) is None:
        raise ValidationError(_("Write yes or no."))
    return value


@cache
def get_time_zone_names() -> frozenset[str]:
    """Return the IANA names that a contact may have as its time zone."""
    return frozenset(available_timezones() - {"localtime", "Factory"})


@cache
def _get_time_zone_aliases() -> dict[str, str]:
    """Map each case-folded IANA or Windows time zone name to its IANA name."""
    iana_names = get_time_zone_names()
    aliases = {
        windows_name.casefold(): iana_name
        for windows_name, iana_name in get_global("windows_zone_mapping").items()
        if iana_name in iana_names
    }
    return aliases | {iana_name.casefold(): iana_name for iana_name in iana_names}


@lru_cache(maxsize=4096)
def _clean_domain(domain: str) -> str:
    try:
        domain = domain.lower() if domain.isascii() else encode_domain(domain)
    except UnicodeError:
        raise ValidationError(_INVALID_EMAIL_MESSAGE) from None
    EmailValidator(_INVALID_EMAIL_MESSAGE)(f"postmaster@{domain}")
    return domain


def _has_trunk_prefix(digits: str, region: str) -> bool:
    metadata = phonenumbers.PhoneMetadata.metadata_for_region(region)
    pattern = metadata.national_prefix_for_parsing if metadata else None
    return bool(pattern and re.match(pattern, digits))
