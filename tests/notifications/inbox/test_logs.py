"""Redaction of recipients' tokens in the web server's logs."""

from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from notifications.inbox.authentication import create_link_identity, sign_link_token
from notifications.preferences.unsubscribe import UnsubscribeLink
from tests.support.recipients import API, create_jwt


@pytest.mark.parametrize("log_format", ["json", "console"])
def test_tokens_are_never_logged(processes, anna, log_format):
    web = processes.start_web(LOG_FORMAT=log_format, LOG_LEVEL="DEBUG")
    unsubscribe = UnsubscribeLink(anna.pk, "DealCreated", "en")
    tokens = [create_jwt(anna), sign_link_token(create_link_identity(anna.pk)), unsubscribe.token]
    url_templates = [
        f"{API}stream/?access_token={{}}&after=x",
        f"{API}?{{}}",
        f"{API}?&token={{}}",
        f"{urlsplit(unsubscribe.url).path}?token={{}}",
        "/inbox/%23token={}",
        "/{}/",
    ]

    for token in tokens:
        for url_template in url_templates:
            client = HTTPConnection(urlsplit(web.url).netloc)
            client.request(
                "POST", url_template.format(token), headers={"Authorization": f"Bearer {token}"}
            )
            client.getresponse().read()
    web.stop()

    assert web.output.count("POST /") >= len(tokens) * len(url_templates)
    assert [token for token in tokens if token[-20:] in web.output] == []
