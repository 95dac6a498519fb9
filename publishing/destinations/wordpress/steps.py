"""The steps that publish a `Parcel` to WordPress.

The preparation steps are invisible to readers, and each searches for an object before it creates
one. They raise `ApiError`. `publish_post` and `look_up_post` return every failure as an outcome.

The steps store these keys in `RemotePost.metadata`:

- `prepared`: for the current publish key, the results of the uploads by `PendingUpload.key`.
- `slug`: the document's slug as of the last write.
- `digest`: the content digest of the post that WordPress returned from the last write.
- `found`: the publish key in the marker of a live post that was found instead of being created.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from html import escape, unescape
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit
from zlib import crc32

from django.core.files.storage import default_storage
from django.utils.translation import gettext_lazy as _

from config.common.reasons import define_reason
from outbound.outcome import Fault, Outcome, Result
from publishing.destinations.base import Parcel, PublishResult, UpdateConflict
from publishing.destinations.wordpress.client import ApiError, ApiResponse, WordPressClient
from publishing.destinations.wordpress.document import (
    DRAFT_SLUG_PREFIX,
    MAX_SLUG_LENGTH,
    POST_FIELDS,
    Document,
    WordPressPost,
)

LINK_NOT_FOUND = define_reason(
    "wordpress.link_not_found", _("WordPress has no published post at this link.")
)
IMAGE_FILE_MISSING = define_reason(
    "wordpress.image_file_missing", _("The file of one of the images is missing. Upload it again.")
)
POST_DELETED = define_reason("wordpress.post_deleted", _("The post was deleted in WordPress."))
POST_TRASHED = define_reason(
    "wordpress.post_trashed",
    _("The post is in WordPress's trash. Restore it there, or post it as new."),
)
POST_UNPUBLISHED = define_reason(
    "wordpress.post_unpublished", _("Someone took the post off the site in WordPress.")
)
POST_EDITED = define_reason(
    "wordpress.post_edited",
    _("Someone edited the post in WordPress. Sending would erase their changes."),
)
POST_EXISTS = define_reason(
    "wordpress.post_exists", _("WordPress already has this article, perhaps in a newer revision.")
)
POST_NOT_PUBLISHED = define_reason(
    "wordpress.post_not_published",
    _("WordPress saved the post but did not publish it. Look at it there."),
)

IMAGE_FIELDS = "id,source_url"
INVALID_POST_ID_CODE = "rest_post_invalid_id"


class PendingUpload(NamedTuple):
    """A tag or an image that must exist in WordPress before the post can refer to it."""

    key: str
    """The key of its result in the stored metadata, which `Document.build_values` reads."""
    get_or_create: Callable[[WordPressClient, str], Awaitable[Any]]
    name: str
    """The tag's name, or the image's name in the default storage."""


def get_completed_uploads(parcel: Parcel) -> dict[str, Any]:
    """Return the results of the uploads for `parcel.key`.

    Those of earlier revisions are ignored, because their tags and images may have been deleted.
    """
    return dict(parcel.remote.metadata.get("prepared", {}).get(parcel.key.hex, {}))


def get_pending_uploads(parcel: Parcel) -> list[PendingUpload]:
    """Return the tags and images of `parcel` that have no stored result yet."""
    document = Document.from_payload(parcel.payload)
    tags = [PendingUpload(f"tag {name}", get_or_create_tag, name) for name in document.tags]
    images = [
        PendingUpload(f"image {url}", get_or_create_image, name)
        for url, name in document.images.items()
    ]
    completed = get_completed_uploads(parcel)
    return [upload for upload in (*tags, *images) if upload.key not in completed]


async def run_pending_uploads(client: WordPressClient, parcel: Parcel) -> Outcome:
    """Run the pending uploads of `parcel`, and return their results as metadata.

    Stop once half of the timeout has elapsed, so that no upload starts with too little time.
    """
    results = {}
    min_remaining_seconds = client.remaining_seconds / 2
    try:
        for upload in get_pending_uploads(parcel):
            results[upload.key] = await upload.get_or_create(client, upload.name)
            if client.remaining_seconds < min_remaining_seconds:
                break
    except ApiError:
        # Save any partial results. The next step starts with the upload that failed.
        if not results:
            raise
    prepared = {parcel.key.hex: get_completed_uploads(parcel) | results}
    return PublishResult(result=Result.ACCEPTED, metadata={"prepared": prepared})


async def get_or_create_tag(client: WordPressClient, name: str) -> Any:
    """Return the ID of the tag `name`, ignoring case. WordPress does so only for Latin names."""
    escaped_name = escape(name, quote=False)
    for tag in (await client.list_objects("tags", "id,name", search=escaped_name)).body:
        if unescape(tag["name"]).casefold() == name.casefold():
            return tag["id"]
    values = {"name": escaped_name}
    if len(quote(name)) > MAX_SLUG_LENGTH:
        # WordPress would truncate the slug, and then fail to append "-2" on a collision.
        values["slug"] = f"{name[:15]}-{crc32(name.encode()):x}"
    try:
        return (await client.save_object("tags", "id", values)).body["id"]
    except ApiError as error:
        if error.code == "term_exists":
            return error.data["term_id"]
        raise


async def get_or_create_image(client: WordPressClient, storage_name: str) -> Any:
    """Return the IMAGE_FIELDS of the media item for the file `storage_name`."""
    path = PurePosixPath(storage_name)
    if matches := (await client.list_objects("media", IMAGE_FIELDS, slug=path.stem)).body:
        return matches[0]
    try:
        content = await asyncio.to_thread(_read_file, storage_name)
    except FileNotFoundError:
        outcome = Outcome(result=Result.REFUSED, reason=IMAGE_FILE_MISSING, message=storage_name)
        raise ApiError(outcome) from None
    content_type = f"image/{path.suffix[1:]}".replace("jpg", "jpeg")
    return (await client.upload_media(IMAGE_FIELDS, path.name, content_type, content)).body


async def get_or_create_draft(client: WordPressClient, parcel: Parcel) -> Outcome:
    """Return the ID of the article's live post, of an existing draft, or else of a new draft.

    Creation is not idempotent, so a lost response may leave an extra draft, but nothing visible.
    """
    document = Document.from_payload(parcel.payload)
    draft_slug = DRAFT_SLUG_PREFIX + parcel.key.hex
    metadata = {"slug": document.slug}
    if response := await find_post_by_hash(client, document.article_hash):
        # The post is live but its ID was lost, for example by restoring a database backup.
        post_id = response.body["id"]
        metadata["found"] = WordPressPost(response.body).marker.publish_key
    elif (
        response := await client.list_objects("posts", "id", slug=draft_slug, status="draft")
    ).body:
        post_id = response.body[0]["id"]
    else:
        values = document.build_values(parcel.key, get_completed_uploads(parcel))
        values |= {"slug": draft_slug, "status": "draft"}
        response = await client.save_object("posts", POST_FIELDS, values)
        post_id = response.body["id"]
        metadata["digest"] = WordPressPost(response.body).compute_digest(document.article_hash)
    outcome = response.build_outcome(Result.ACCEPTED, remote_id=str(post_id))
    return PublishResult.from_outcome(outcome, metadata=metadata)


async def resolve_post_id(client: WordPressClient, parcel: Parcel) -> Outcome:
    """Return the ID of the post at `parcel.remote.url`, a permalink that ends in the slug."""
    permalink = _normalize_url(parcel.remote.url)
    slug = PurePosixPath(permalink).stem or "-"
    response = await client.list_objects("posts", "id,link", slug=slug)
    for post in response.body:
        if _normalize_url(post["link"]) == permalink:
            return response.build_outcome(Result.ACCEPTED, remote_id=str(post["id"]))
    outcome = response.build_outcome(Result.REFUSED, LINK_NOT_FOUND)
    return PublishResult.from_outcome(outcome, problem=UpdateConflict.POST_MISSING)


async def publish_post(client: WordPressClient, parcel: Parcel) -> Outcome:
    """Write `parcel` to the post `parcel.remote.id` and publish it, unless there is a conflict.

    This is idempotent: if the post already has this revision, nothing is written.
    """
    route = f"posts/{parcel.remote.id}"
    try:
        response = await client.get_object(route, POST_FIELDS)
    except ApiError as error:
        if error.code == INVALID_POST_ID_CODE:
            return PublishResult.from_outcome(
                error.outcome, reason=POST_DELETED, message="", problem=UpdateConflict.POST_MISSING
            )
        if error.outcome.result is Result.UNKNOWN:  # Nothing has been written yet.
            return replace(error.outcome, result=Result.NOT_SENT)
        return error.outcome
    current_post = WordPressPost(response.body)
    if current_post.is_published_with_key(parcel.key):
        return _build_published_result(response, parcel)
    if conflict := detect_conflict(response, parcel):
        return conflict

    document = Document.from_payload(parcel.payload)
    values = document.build_values(parcel.key, get_completed_uploads(parcel))
    values["status"] = "publish"
    # A slug that was edited in WordPress is kept until the article's slug changes too.
    if current_post.is_own_draft or document.slug != parcel.remote.metadata.get("slug"):
        values["slug"] = document.slug
    try:
        response = await client.save_object(route, POST_FIELDS, values)
    except ApiError as error:
        if error.outcome.result is not Result.REFUSED or error.outcome.fault is Fault.CREDENTIALS:
            return error.outcome
        # WordPress saves a post before its terms and meta, so it may fail after going live.
        lookup_outcome = await look_up_post(client, parcel)
        if lookup_outcome.result is Result.ACCEPTED:
            return lookup_outcome
        return replace(error.outcome, result=lookup_outcome.result)
    saved_post = WordPressPost(response.body)
    if saved_post.status != "publish":
        return response.build_outcome(Result.REFUSED, POST_NOT_PUBLISHED, message=saved_post.status)
    digest = saved_post.compute_digest(document.article_hash)
    return _build_published_result(response, parcel, digest=digest)


def detect_conflict(response: ApiResponse, parcel: Parcel) -> Outcome | None:
    """Return a REFUSED outcome if writing `parcel` would undo a change made in WordPress.

    `response` holds the current post. `parcel.overwrite` skips every check but that for the trash.
    """
    post = WordPressPost(response.body)
    article_hash = Document.from_payload(parcel.payload).article_hash
    if post.status == "trash":
        reason, conflict = POST_TRASHED, UpdateConflict.POST_MISSING
    elif parcel.overwrite:
        return None
    elif post.status != "publish" and not post.is_own_draft:
        reason, conflict = POST_UNPUBLISHED, UpdateConflict.EDITED_THERE
    elif post.marker.publish_key == parcel.remote.metadata.get("found"):
        reason, conflict = POST_EXISTS, UpdateConflict.EDITED_THERE
    elif not post.is_unmodified(article_hash, parcel.remote.metadata.get("digest", "")):
        reason, conflict = POST_EDITED, UpdateConflict.EDITED_THERE
    else:
        return None
    # The title reveals an unrelated post, as after a wrong link or a change of the site's URL.
    outcome = response.build_outcome(Result.REFUSED, reason, message=f"«{post.title}»")
    return PublishResult.from_outcome(outcome, problem=conflict)


async def look_up_post(client: WordPressClient, parcel: Parcel) -> Outcome:
    """Return ACCEPTED if `parcel` is live, REFUSED if it is not, and UNKNOWN on an error."""
    response: ApiResponse | None
    try:
        if parcel.remote.id:
            response = await client.get_object(f"posts/{parcel.remote.id}", POST_FIELDS)
        else:
            article_hash = Document.from_payload(parcel.payload).article_hash
            response = await find_post_by_hash(client, article_hash)
    except ApiError as error:
        is_missing = error.code == INVALID_POST_ID_CODE
        return replace(error.outcome, result=Result.REFUSED if is_missing else Result.UNKNOWN)
    if response and WordPressPost(response.body).is_published_with_key(parcel.key):
        return _build_published_result(response, parcel)
    return Outcome(result=Result.REFUSED)


async def find_post_by_hash(client: WordPressClient, article_hash: str) -> ApiResponse | None:
    """Return the published post whose marker has `article_hash`, or None.

    WordPress's search matches the marker. Copies of a post have it too, so the oldest is used.
    """
    matches = await client.list_objects(
        "posts", "id", search=article_hash, orderby="id", order="asc", per_page="1"
    )
    if not matches.body:
        return None
    response = await client.get_object(f"posts/{matches.body[0]['id']}", POST_FIELDS)
    # A search plugin may return fuzzy matches.
    return response if WordPressPost(response.body).marker.article_hash == article_hash else None


def _build_published_result(response: ApiResponse, parcel: Parcel, **metadata: str) -> Outcome:
    outcome = response.build_outcome(
        Result.ACCEPTED, remote_id=str(response.body["id"]), remote_url=str(response.body["link"])
    )
    slug = Document.from_payload(parcel.payload).slug
    return PublishResult.from_outcome(outcome, metadata={"slug": slug, "found": None, **metadata})


def _normalize_url(url: str) -> str:
    parts = urlsplit(url)
    return unquote(parts.netloc + parts.path).lower().removeprefix("www.").rstrip("/")


def _read_file(storage_name: str) -> bytes:
    with default_storage.open(storage_name) as file:
        return bytes(file.read())
