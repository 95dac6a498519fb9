"""Field validation, through `clean_contact_update`."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from notifications.contacts.merge import FIELDS, clean_contact_update
from tests.notifications.contacts.rows import ANNA


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("email", " Anna@Example.COM ", "Anna@example.com"),
        ("email", "anna@Пример.РФ", "anna@xn--e1afmkfd.xn--p1ai"),
        ("email", "anna@straße.de", "anna@xn--strae-oqa.de"),
        ("email", None, ""),
        ("phone", "8 (916) 123-45-67", "+79161234567"),
        ("phone", "'+7\u00a0916\u00a0123\u201145\u201167", "+79161234567"),
        ("phone", 79161234567, "+79161234567"),
        ("phone", "+44 20 7946 0003", "+442079460003"),
        ("locale", "en_US", "en"),
        ("locale", "KK", "kk"),
        ("time_zone", "asia/kamchatka", "Asia/Kamchatka"),
        ("time_zone", "Russian Standard Time", "Europe/Moscow"),
        ("tenant_id", "00000000-0000-0000-0000-000000000000", None),
        ("full_name", " Анна\r\n Соколова\x00", "Анна Соколова"),
    ],
)
def test_value_is_normalized(field, value, expected):
    assert clean_contact_update({"user_id": ANNA, field: value}).details == {field: expected}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("email", "anna@"),
        ("email", "a@example.com, b@example.com"),
        ("email", "a@example.com\nBcc: b@example.com"),
        ("email", "анна@example.com"),
        ("phone", "7.916E+10"),
        ("phone", "765-43-21"),
        ("phone", "+7 916 123-45-67 ext. 2"),
        ("locale", "Russian"),
        ("time_zone", "../../etc/passwd"),
        ("time_zone", "MSK+3"),
        ("updated_at", "01/02/2027"),
        ("updated_at", "0001-01-01T00:00:00+03:00"),
        ("subscribed", "perhaps"),
        ("full_name", {"first": "Anna"}),
        ("user_id", "42"),
    ],
)
def test_error_omits_invalid_value(field, value):
    with pytest.raises(ValidationError) as error:
        clean_contact_update({"user_id": ANNA, field: value})
    assert list(error.value.message_dict) == [field]
    assert str(value) not in error.value.messages[0]


@pytest.mark.parametrize(
    "text",
    [
        "2027-02-01T06:30:00Z",
        "2027-02-01T09:30:00.0000000+03:00",
        "1.2.2027 9:30",
        "2027/02/01 9:30",
    ],
)
def test_timestamp_formats(text):
    update = clean_contact_update({"user_id": ANNA, "updated_at": text})
    assert update.updated_at == datetime(2027, 2, 1, 6, 30, tzinfo=UTC)


def test_local_phone_uses_phone_region(settings):
    settings.PHONE_REGION = "GB"
    update = clean_contact_update({"user_id": ANNA, "phone": "020 7946 0003"})
    assert update.details["phone"] == "+442079460003"


def test_blank_user_id_is_rejected():
    with pytest.raises(ValidationError, match="user id"):
        clean_contact_update({"user_id": "", "email": "anna@example.com"})


@given(st.sampled_from(list(FIELDS)), st.text(st.characters()))
def test_accepted_text_is_storable(field, text):
    try:
        details = clean_contact_update({"user_id": ANNA, field: text}).details
    except ValidationError:
        return
    assert all(b"\x00" not in str(value).encode() for value in details.values())
    assert ZoneInfo(details.get("time_zone") or "UTC")
