"""Announcements of the release, where `notified_at` meant "queued", continue without repeats."""

import pytest

SELECT_ANNOUNCEMENT = """
SELECT notified_at IS NOT NULL, cancellation, message_counts -> 'email'
FROM publishing_announcement WHERE article_id = 11
"""
MESSAGES = """source_message_id = (
    SELECT message_id FROM publishing_announcement WHERE article_id = 11
)"""
REQUEUE_EMAIL = f"""
UPDATE notifications_notification SET status = 'pending', finished_at = NULL
WHERE channel = 'email' AND {MESSAGES}
"""
FINISH_MESSAGES = f"UPDATE notifications_notification SET status = 'sent' WHERE {MESSAGES}"
MARK_NOT_LIVE = "UPDATE publishing_placement SET live_revision_id = NULL WHERE article_id = 11"
PAUSE_ALL = "INSERT INTO publishing_sendingpause (id) VALUES (1)"
COUNT_ANNOUNCED_ENTRIES = """
SELECT count(*) FROM publishing_journalentry WHERE article_id = 11 AND event = 'announced'
"""


@pytest.mark.parametrize(
    ("statements", "expected_email_count", "expected_row"),
    [
        ([], 0, (True, "", {"sent": 1})),
        ([REQUEUE_EMAIL], 1, (True, "", {"sent": 1})),
        ([REQUEUE_EMAIL, MARK_NOT_LIVE], 0, (False, "not_live", {"cancelled": 1})),
        ([REQUEUE_EMAIL, PAUSE_ALL], 0, (False, "", {"pending": 1})),
        ([f"DELETE FROM notifications_notification WHERE {MESSAGES}"], 0, (True, "", None)),
    ],
    ids=["finished", "queued", "not_live", "paused", "pruned"],
)
def test_released_announcement(
    create_installation, released, mailbox, statements, expected_email_count, expected_row
):
    installation = create_installation(released)
    with installation.connect() as connection:
        for statement in (FINISH_MESSAGES, *statements):
            connection.execute(statement)
        # This test starts no receiver, so no publication may be sent.
        connection.execute("UPDATE publishing_destination SET pause = 'person', paused_at = now()")
    installation.environment["EMAIL_URL"] = mailbox.url
    installation.run_command("migrate")
    installation.run_dispatcher()
    emails = [email for email in mailbox.messages if email.subject.endswith(": Found by a lookup")]
    assert len(emails) == expected_email_count
    assert installation.fetch_rows(SELECT_ANNOUNCEMENT) == [expected_row]
    assert installation.fetch_values(COUNT_ANNOUNCED_ENTRIES) == [1]
