"""Restoring a database backup loses the IDs of the posts that were published since."""

from contextlib import contextmanager

import pytest
from django.apps import apps
from django.db import connection, transaction

from publishing.delivery.recovery import (
    mark_open_publications_unknown,
    mark_unpublished_articles_in_doubt,
    run_due_lookups,
)
from publishing.destinations.wordpress import steps
from publishing.models import Article
from tests.support.publishing import get_publish_state, reload_row


@contextmanager
def revert_publishing_tables():
    """Restore the publishing tables on exit. A rollback would not undo the worker's commits."""
    models = apps.get_app_config("publishing").get_models(include_auto_created=True)
    columns_by_table = {
        model._meta.db_table: ", ".join(
            f'"{field.column}"' for field in model._meta.concrete_fields if not field.generated
        )
        for model in models
    }
    with connection.cursor() as cursor:
        for table, columns in columns_by_table.items():
            cursor.execute(f"CREATE TABLE backup_{table} AS SELECT {columns} FROM {table}")
    try:
        yield
    finally:
        with transaction.atomic(), connection.cursor() as cursor:
            # Disables triggers and foreign key checks.
            cursor.execute("SET LOCAL session_replication_role = replica")
            for table, columns in columns_by_table.items():
                cursor.execute(f"DELETE FROM {table}")
                cursor.execute(f"INSERT INTO {table} ({columns}) TABLE backup_{table}")
                cursor.execute(f"DROP TABLE backup_{table}")


@contextmanager
def simulate_restore():
    """Discard the changes made in the block, and run the recovery that follows a restore."""
    with revert_publishing_tables():
        yield
    mark_open_publications_unknown()
    mark_unpublished_articles_in_doubt()


@pytest.fixture
def restored_publication(publishing):
    """Return a publication that is live in WordPress, but unknown in the restored database."""
    publication = publishing.create_approved_publication(title="Парк")
    with simulate_restore():
        publishing.dispatch()
    assert get_publish_state(publication) == "unknown"
    assert reload_row(publication).placement.remote_id == ""
    return publication


def test_lookup_recovers_post_id(publishing, blog, restored_publication):
    assert run_due_lookups() == 1
    assert reload_row(restored_publication).placement.remote_url == blog.link
    second = publishing.approve_new_revision(restored_publication)
    publishing.dispatch()
    assert blog.titles == [second.revision.title]


def test_retry_before_lookup_reuses_post(publishing, blog, restored_publication):
    initial_posts = blog.get_posts()
    publishing.apply_decision("retry", restored_publication)
    publishing.dispatch()
    assert get_publish_state(restored_publication) == "published"
    assert (blog.get_posts(), blog.get_posts("draft")) == (initial_posts, [])
    second = publishing.approve_new_revision(restored_publication)
    publishing.dispatch()
    assert blog.titles == [second.revision.title]


def test_unsent_publication_is_not_found(publishing, blog):
    publishing.create_sent_publication(title="Другой")
    publication = publishing.create_approved_publication(title="Парк")
    mark_open_publications_unknown()
    run_due_lookups()
    assert reload_row(publication).finding == "not_found"
    publishing.apply_decision("retry", publication)
    publishing.dispatch()
    assert blog.titles == ["Другой", "Парк"]


def test_lost_revision_requires_overwrite(publishing, blog):
    article = publishing.create_article(title="Парк")
    with simulate_restore():
        lost = publishing.approve_new_revision(publishing.approve(article)[0])
        publishing.dispatch()
    (publication,) = publishing.approve(article, publishing.senior)
    publishing.dispatch()
    assert reload_row(publication).reason == steps.POST_EXISTS
    assert blog.titles == [lost.revision.title]
    publishing.apply_decision("overwrite_post", publication, publishing.editor)
    publishing.dispatch()
    assert blog.titles == ["Парк"]


def test_same_article_id_other_installation(publishing, blog):
    article = publishing.create_article(title="Парк")
    with revert_publishing_tables():
        Article.objects.update(created_at="2020-01-01T00:00Z")
        publishing.approve(article)
        publishing.dispatch()
    publishing.approve(article)
    publishing.dispatch()
    assert blog.titles == ["Парк", "Парк"]
