"""Invariants that the database and the state fields enforce."""

import pytest
from django.db import IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from publishing.models import Attempt, JournalEntry, Publication, Revision


def execute_sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


VIOLATIONS = {
    "open_attempt_is_kept": lambda: Attempt.objects.all().delete(),
    "attempt_is_append_only": lambda: Attempt.objects.update(result="accepted"),
    "open_journal_is_kept": lambda: JournalEntry.objects.all().delete(),
    "journal_is_append_only": lambda: JournalEntry.objects.update(note="Nothing happened"),
    "revision_is_immutable": lambda: Revision.objects.update(title="Другое"),
    "key_never_changes": lambda: Publication.objects.update(publish_key="0" * 32),
    # The ORM would raise ProtectedError before it reached the trigger.
    "key_is_kept": lambda: execute_sql("DELETE FROM publishing_publication"),
    "published_has_a_witness": lambda: Publication.objects.update(publish_state="published"),
    "publish_state_is_known": lambda: Publication.objects.update(publish_state="nonsense"),
}


def assert_violations_are_rejected():
    for name, violate in VIOLATIONS.items():
        with pytest.raises(IntegrityError, match=name), transaction.atomic():
            violate()


def test_violations_raise_integrity_error(publishing):
    publishing.create_unknown_publication()
    assert_violations_are_rejected()


def test_trigger_migration_is_reversible(publishing):
    publishing.create_unknown_publication()
    with transaction.atomic():
        for target in ("0002_reason_codes", "0003_pgtrigger_triggers"):
            MigrationExecutor(connection).migrate([("publishing", target)])
            assert_violations_are_rejected()
        transaction.set_rollback(True)


def test_only_closed_reply_can_be_cleared(publishing):
    closed = publishing.create_sent_publication()
    unknown = publishing.create_unknown_publication()
    for publication, reply in ((unknown, ""), (closed, "HTTP 500")):
        with pytest.raises(IntegrityError, match="attempt_is_append_only"):
            publication.attempts.update(reply=reply)
    closed.attempts.update(reply="")
    assert closed.attempts.get().reply == ""


def test_closed_history_can_be_deleted(publishing):
    publication = publishing.create_sent_publication()
    publication.attempts.all().delete()
    publication.journal.all().delete()
    assert (publication.attempts.count(), publication.journal.count()) == (0, 0)


def test_one_request_in_flight_per_placement(publishing):
    second = publishing.approve_new_revision(publishing.create_unknown_publication())
    with pytest.raises(IntegrityError, match="one_unsettled_publication"):
        Publication.objects.filter(pk=second.pk).update(publish_state="unknown")


def test_state_fields_reject_assignment(publishing):
    publication = publishing.create_approved_publication()
    with pytest.raises(AttributeError):
        publication.publish_state = "published"
    with pytest.raises(AttributeError):
        publication.article.status = "draft"
