"""Phone number parsing."""

import phonenumbers
import pytest
from phonenumbers import PhoneNumberFormat, PhoneNumberType, format_number

from notifications.contacts.validators import parse_phone


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("916 123-45-67", "+79161234567"),
        ("+7 8 916 123-45-67", "+79161234567"),
        ("(+7) 916.123.45.67", "+79161234567"),
        ("812 123-45-67", "+78121234567"),
        ("8 812 123-45-67", "+78121234567"),
        ("701 123-45-67", "+77011234567"),
        ("7 701 123-45-67", "+77011234567"),
        ("8 10 44 20 7946 0003", "+442079460003"),
        ("+44 (0)20 7946 0003", "+442079460003"),
        ("+39 02 1234 5678", "+390212345678"),
        ("+7 916 123-45-6", None),
        ("+7 916 123-45-678", None),
        ("8 916 123-45-6", None),
        ("7 916 123-45-6", None),
        ("+7 916 123-45-67 +7 916 123-45-68", None),
        ("+999 123 456 789", None),
        ("+07 916 123-45-67", None),
        ("-", None),
        ("'+7 916 123-45-67", "+79161234567"),
        ("7.916E+10", None),
        ("8 800 FLOWERS", None),
        ("+7 999 000-00-00", "+79990000000"),
        ("+33 06 12 34 56 78", "+33612345678"),
        ("+33 06 12 34 56 7", None),
    ],
)
def test_russian_spellings(text, expected):
    assert parse_phone(text, "RU") == expected


def test_shared_country_code_without_plus():
    assert parse_phone("7 495 123-45-67", "KZ") == "+74951234567"


def iter_example_numbers():
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        for number_type in (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE):
            if number := phonenumbers.example_number_for_type(region, number_type):
                yield region, number


def test_examples_of_every_region():
    for region, number in iter_example_numbers():
        e164 = format_number(number, PhoneNumberFormat.E164)
        assert parse_phone(e164, "RU") == e164
        assert parse_phone(format_number(number, PhoneNumberFormat.INTERNATIONAL), "RU") == e164
        assert parse_phone(format_number(number, PhoneNumberFormat.NATIONAL), region) == e164
