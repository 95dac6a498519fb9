"""The WordPress representation of an article, and the marker that identifies Vestnik's posts."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from html import escape, unescape
from typing import Any, NamedTuple, Self
from urllib.parse import quote
from uuid import UUID

from django.utils.text import slugify

from publishing.destinations.base import Post

# WordPress stores 200 percent-encoded characters, and may need some of them for a "-2" suffix.
MAX_SLUG_LENGTH = 195
DRAFT_SLUG_PREFIX = "vestnik-draft-"
POST_FIELDS = "id,link,status,slug,title,excerpt,content,tags,featured_media"

# The marker is a block attribute, because WordPress drops unregistered post meta but stores block
# attributes and hides them from readers. It also does not reformat the paragraphs in a block.
CONTENT_TEMPLATE = '<!-- wp:freeform {{"vestnik":"{marker}"}} -->{body}<!-- /wp:freeform -->'
MARKER_PATTERN = re.compile(r'<!-- wp:freeform \{"vestnik":"(\w+):(\w+):(\w+)"\} -->')
BLOCK_DELIMITER_PATTERN = re.compile(r"<!-- /?wp:freeform[^>]*-->")
# A stored video: a paragraph that holds only a link whose text is its URL. WordPress has no embed
# provider for VK Video or Rutube, so those stay links.
YOUTUBE_PARAGRAPH_PATTERN = re.compile(
    r'(?P<start_tag><p(?: [^<>]*)?>)\s*<a href="(?P<url>https?://'
    r"(?:(?:www\.|m\.)?youtube\.com/(?:watch\?|playlist\?|shorts/|live/|embed/)|youtu\.be/)"
    r'[^\s"<>\[\]]+)">(?P=url)</a>\s*</p>'
)


class PostMarker(NamedTuple):
    """Identifies the article, the publication and the content that Vestnik wrote to a post."""

    article_hash: str = ""
    publish_key: str = ""
    digest: str = ""


@dataclass(frozen=True)
class Document:
    """The payload of a WordPress publication."""

    article_hash: str
    """Identifies the article in all revisions. Its ID alone is not unique across installations."""
    title: str
    summary: str
    body: str
    slug: str
    tags: list[str]
    cover_url: str
    images: dict[str, str]
    video_urls: list[str] = field(default_factory=list)
    """The links in `body` to embed, HTML-escaped. A stored payload may lack this key."""

    @classmethod
    def from_post(cls, post: Post) -> Self:
        slug = slugify(post.slug or post.title, allow_unicode=True) or f"post-{post.article_id}"
        # Truncate at a word boundary. WordPress would truncate inside a word.
        while len(quote(slug)) > MAX_SLUG_LENGTH:
            slug = slug.rpartition("-")[0] or slug[:-1]
        return cls(
            article_hash=hash_values(post.article_id, post.article_created_at.timestamp()),
            title=post.title,
            summary=post.summary,
            body=post.body,
            slug=slug,
            tags=post.tags,
            cover_url=post.cover_url,
            images=dict(post.images),
            video_urls=[match["url"] for match in YOUTUBE_PARAGRAPH_PATTERN.finditer(post.body)],
        )

    @classmethod
    def from_payload(cls, payload: str) -> Self:
        values = json.loads(payload)
        return cls(article_hash=values.pop("mark"), **values)

    def to_payload(self) -> str:
        """Return the document as JSON. In this stored format, `article_hash` is named `mark`."""
        values = asdict(self)
        if not self.video_urls:
            del values["video_urls"]
        return json.dumps({"mark": values.pop("article_hash"), **values}, ensure_ascii=False)

    def build_values(self, publish_key: UUID, uploads: Mapping[str, Any]) -> dict[str, Any]:
        """Return the post's REST API fields, with a marker for `publish_key` in the content.

        `uploads` maps `tag NAME` to the tag's ID, and `image URL` to the media item.
        """
        body = self.body
        for url in self.images:
            body = body.replace(url, escape(uploads[f"image {url}"]["source_url"]))
        values: dict[str, Any] = {
            "title": escape_shortcodes(escape(self.title, quote=False)),
            "excerpt": escape_shortcodes(escape(self.summary, quote=False)),
            "content": embed_videos(escape_shortcodes(body), self.video_urls),
            "tags": sorted({uploads[f"tag {name}"] for name in self.tags}),
            "featured_media": uploads[f"image {self.cover_url}"]["id"] if self.cover_url else 0,
        }
        digest = compute_content_digest(self.article_hash, **values)
        marker = PostMarker(self.article_hash, publish_key.hex, digest)
        content = CONTENT_TEMPLATE.format(marker=":".join(marker), body=values["content"])
        return values | {"content": content}


@dataclass(frozen=True)
class WordPressPost:
    """A post as the REST API returned it. `values` has the POST_FIELDS."""

    values: Mapping[str, Any]

    @property
    def status(self) -> str:
        return str(self.values["status"])

    @property
    def title(self) -> str:
        return unescape(self.get_raw_text("title"))

    @property
    def marker(self) -> PostMarker:
        """The marker in the content. Its fields are empty if there is none."""
        match = MARKER_PATTERN.search(self.get_raw_text("content"))
        return PostMarker(*match.groups()) if match else PostMarker()

    @property
    def is_own_draft(self) -> bool:
        """Whether this is a draft that Vestnik created and has not published yet."""
        return self.status == "draft" and self.values["slug"].startswith(DRAFT_SLUG_PREFIX)

    def is_published_with_key(self, publish_key: UUID) -> bool:
        return self.status == "publish" and self.marker.publish_key == publish_key.hex

    def is_unmodified(self, article_hash: str, stored_digest: str) -> bool:
        """Return whether the content matches the digest in the marker or `stored_digest`.

        The marker covers a write whose response was lost. `stored_digest` was computed from the
        response, so it covers a plugin that rewrites posts as they are saved.
        """
        return self.compute_digest(article_hash) in (self.marker.digest, stored_digest)

    def compute_digest(self, article_hash: str) -> str:
        """Return the digest of the post's current content."""
        return compute_content_digest(
            article_hash,
            title=self.get_raw_text("title"),
            excerpt=self.get_raw_text("excerpt"),
            content=self.get_raw_text("content"),
            tags=self.values["tags"],
            featured_media=self.values["featured_media"],
        )

    def get_raw_text(self, field_name: str) -> str:
        return str(self.values[field_name]["raw"])


def compute_content_digest(
    article_hash: str,
    *,
    title: str,
    excerpt: str,
    content: str,
    tags: list[int],
    featured_media: int,
) -> str:
    """Return a hash of a post's fields. Digests are stored in posts, so this must not change.

    HTML entities are decoded first, because WordPress normalizes them when it saves a post.
    """
    content = BLOCK_DELIMITER_PATTERN.sub("", content)
    texts = [unescape(text).strip() for text in (title, excerpt, content)]
    return hash_values(article_hash, texts, sorted(tags), featured_media)


def hash_values(*values: object) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of `values` as JSON."""
    return sha256(json.dumps(values).encode()).hexdigest()[:16]


def embed_videos(html: str, video_urls: list[str]) -> str:
    """Replace each video paragraph in `html` whose URL is in `video_urls` with an embed.

    If WordPress cannot reach YouTube, the shortcode is shown as a link, but a bare URL as text.
    """

    def build_embed(match: re.Match[str]) -> str:
        is_embedded = match["url"] in video_urls
        return f"{match['start_tag']}[embed]{match['url']}[/embed]</p>" if is_embedded else match[0]

    return YOUTUBE_PARAGRAPH_PATTERN.sub(build_embed, html)


def escape_shortcodes(html: str) -> str:
    """Escape the brackets in `html`, so that WordPress does not execute text like "[gallery]"."""
    return html.replace("[", "&#091;").replace("]", "&#093;")
