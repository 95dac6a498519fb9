"""The WordPress settings form. Tests that need a server are in `tests/wordpress`."""

import pytest

from publishing.destinations.wordpress.adapter import WordPressSettings

VALID_SETTINGS = {"url": "https://example.com", "username": "anna", "password": "abcd " * 6}


@pytest.mark.parametrize("path", ["", "/", "/wp-admin/profile.php?a=1", "/wp-json/", "/?p=1"])
def test_url_is_normalized(path):
    form = WordPressSettings(VALID_SETTINGS | {"url": f"https://example.com/blog{path}"})
    assert form.is_valid()
    assert form.cleaned_data["url"] == "https://example.com/blog"


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("url", "http://example.com", "https://"), ("password", "my-own-password", "24 letters")],
)
def test_invalid_setting_message(field, value, message):
    assert message in WordPressSettings(VALID_SETTINGS | {field: value}).errors[field][0]
