from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import pytest
from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile
from django.db import connection, transaction
from django.db.models.functions import Now

from ops.retention import prune_history
from publishing import actions, image_retention
from publishing.image_retention import lock_images
from publishing.models import Image
from tests.support.admin_client import AdminClient
from tests.support.publishing import run_concurrently


@pytest.fixture
def create_image(publishing, settings, tmp_path):
    def create_image(age_days=31):
        created_at = Now() - timedelta(days=age_days)
        image = Image(extension="png", width=1, height=1, created_at=created_at)
        image.file.save(str(image), ContentFile(b"pixels"))
        return image

    settings.MEDIA_ROOT = tmp_path
    return create_image


def build_body(image):
    return f'<img src="{image.get_absolute_url()}">'


def get_stored_state(image):
    """Return whether the row of `image` exists, and whether its file does."""
    return Image.objects.filter(pk=image.pk).exists(), Path(image.file.path).exists()


def test_only_expired_images_are_deleted(create_image, monkeypatch):
    monkeypatch.setattr(image_retention, "BATCH_SIZE", 2)
    recent, expired = create_image(age_days=29), [create_image() for _ in range(3)]
    assert prune_history()["images"] == 3
    assert get_stored_state(recent) == (True, True)
    assert [get_stored_state(image) for image in expired] == [(False, False)] * 3


@pytest.mark.parametrize(
    "build_changes",
    [
        lambda image: {"cover": image},
        lambda image: {"body": build_body(image) * 2},
        lambda image: {"body": f'<img src="https://old.example{image.get_absolute_url()}">'},
        lambda image: {"summary": image.url},
    ],
    ids=["cover", "body", "previous host", "summary"],
)
def test_image_of_earlier_revision_is_kept(publishing, create_image, build_changes):
    image = create_image()
    article = publishing.create_article(**build_changes(image))
    actions.edit_article(publishing.editor, article, {"cover": None, "body": "", "summary": ""})
    assert prune_history()["images"] == 0
    assert get_stored_state(image) == (True, True)


def test_deleted_draft_withdraws_images(publishing, create_image, client):
    cover, photo, shared = create_image(), create_image(), create_image()
    draft = publishing.create_article(cover=cover, body=build_body(photo) + build_body(shared))
    publishing.create_article(cover=shared)
    actions.delete_article(publishing.senior, draft)

    statuses = [client.get(image.url).status_code for image in (cover, photo, shared)]
    assert statuses == [404, 404, 200]
    response = AdminClient(publishing.editor).client.get(photo.url)
    assert (response.content, response["Cache-Control"]) == (b"pixels", "private, no-store")
    assert prune_history()["images"] == 0

    Image.objects.update(released_at=Now() - timedelta(days=31))
    assert prune_history()["images"] == 2
    assert list(Image.objects.all()) == [shared]


def test_restored_text_makes_image_public(publishing, create_image, client):
    image = create_image()
    actions.delete_article(publishing.senior, publishing.create_article(body=build_body(image)))
    publishing.create_article(body=build_body(image))
    assert client.get(image.url).status_code == 200


def test_cache_revalidates_hourly(create_image, client):
    image = create_image()
    response = client.get(image.url)
    assert response["Cache-Control"] == "public, max-age=3600"
    assert client.get(image.url, headers={"If-None-Match": response["ETag"]}).status_code == 304


@pytest.mark.parametrize("field_name", ["cover", "body"])
def test_uncommitted_save_keeps_image(publishing, create_image, field_name):
    image = create_image()
    with transaction.atomic():
        value = image if field_name == "cover" else build_body(image)
        publishing.create_article(**{field_name: value})
        (row_counts,) = run_concurrently(prune_history)
    assert (row_counts["images"], get_stored_state(image)) == (0, (True, True))


def test_lock_waits_for_concurrent_deletion(create_image, wait_until):
    def count_lock_waiters():
        with connection.cursor() as cursor:
            return cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]

    image = create_image()
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        prune_history()
        future = pool.submit(run_concurrently, lambda: lock_images(build_body(image), image))
        wait_until(count_lock_waiters)
    (error,) = future.result()
    assert error.message_dict.keys() == {"body", "cover"}


def test_lock_ignores_other_hosts(db):
    image_id = uuid4()
    lock_images(f'<img src="https://example.com/images/{image_id}.png">', None)
    with pytest.raises(ValidationError, match=str(image_id)):
        lock_images(f'<img alt="a" src="http://testserver/images/{image_id}.png">', None)
