import pytest

from ops.demo.servers import http_responses
from tests.limits.resource_limits import limit_resources
from tests.support.publishing import PublishingHarness

MIB = 2**20


@pytest.fixture
def publishing(transactional_db, receiver, status, size):
    """The response is scripted in the parent, which runs the receiver. The id ends the body."""
    receiver.responses.enqueue(
        http_responses.respond_with(status, b'{"text": "' + b'", "id": "7"}'.rjust(size - 10, b"x"))
    )
    return PublishingHarness(receiver)


@pytest.mark.parametrize(
    ("status", "size", "expected_remote_id"), [(200, 4 * MIB, "7"), (200, 4 * MIB + 1, "")]
)
@limit_resources()
def test_response_body_size_limit(publishing, expected_remote_id):
    publication = publishing.create_sent_publication()

    assert (publication.publish_state, publication.placement.remote_id) == (
        "published",
        expected_remote_id,
    )


@pytest.mark.parametrize(("status", "size"), [(422, 100 * MIB)])
@limit_resources()
def test_oversized_response_is_truncated(publishing):
    attempt = publishing.create_sent_publication().attempts.get()

    assert (attempt.result, len(attempt.message), len(attempt.reply)) == ("refused", 500, 4000)
