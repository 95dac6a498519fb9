"""Converts rows into the plain data that adapters receive."""

import re
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from publishing.content.html import make_links_absolute
from publishing.destinations.base import Parcel, Post, RemotePost
from publishing.models import Destination, Placement, Publication, Revision

# Replaces a link that is not known yet. It is long, so that length checks hold for the real one.
PLACEHOLDER_LINK = "https://example.com/".ljust(200, "x")


def build_post(publication: Publication) -> Post:
    """Return the input of `Adapter.render` for `publication`."""
    revision, placement = publication.revision, publication.placement
    link = None
    if source_id := placement.destination.link_from_id:
        source = Placement.objects.filter(
            article=placement.article_id, destination=source_id
        ).first()
        link = source.remote_url if source and source.is_live else PLACEHOLDER_LINK
    body = make_links_absolute(revision.body)
    cover_url = revision.cover.url if revision.cover else ""
    image_url_pattern = rf"({re.escape(settings.SITE_URL)}/(images/[0-9a-f-]{{36}}\.[a-z]+))"
    return Post(
        key=publication.publish_key,
        article_id=revision.article_id,
        article_created_at=placement.article.created_at,
        revision=revision.number,
        approved_at=publication.created_at,
        is_update=placement.is_live,
        title=revision.title,
        summary=revision.summary,
        body=body,
        slug=revision.slug,
        tags=revision.tags,
        cover_url=cover_url,
        images=dict(re.findall(image_url_pattern, f"{cover_url} {body}")),
        link=link,
    )


def build_parcel(publication: Publication) -> Parcel:
    """Return the input of the adapter's `prepare`, `send` and `lookup` for `publication`."""
    placement = publication.placement
    return Parcel(
        key=publication.publish_key,
        revision=publication.revision.number,
        payload=publication.payload,
        is_update=publication.is_update,
        remote=RemotePost(placement.remote_id, placement.remote_url, placement.remote_memo),
        overwrite=publication.overwrite,
    )


def render_preview(revision: Revision, destination: Destination) -> str:
    """Return what `destination` would receive for `revision`, as plain text, or raise `Unfit`."""
    placement_key = {"article": revision.article, "destination": destination}
    placement = Placement.objects.filter(**placement_key).first() or Placement(**placement_key)
    publication = Publication(
        placement=placement, revision=revision, publish_key=UUID(int=0), created_at=timezone.now()
    )
    adapter = destination.adapter
    text = adapter.preview(adapter.render(build_post(publication)))
    link_label = _("[the link to the post on “%(source)s”]") % {"source": destination.link_from}
    return text.replace(PLACEHOLDER_LINK, link_label)
