"""WordPress, through its REST API: make a draft, keep its id, and then publish by that id."""

from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from outbound.outcome import Outcome, Result
from publishing.destinations.base import Adapter, Parcel, Post, RemotePost
from publishing.destinations.wordpress import finding, preparation, writing
from publishing.destinations.wordpress.client import FORBIDDEN, NOT_WORDPRESS, Client, Failure
from publishing.destinations.wordpress.document import Document
from publishing.destinations.wordpress.form import WordPressSettings

NEEDED_RIGHTS = ("publish_posts", "edit_published_posts", "upload_files")


class WordPress(Adapter):
    kind = "wordpress"
    label = _("WordPress")
    Settings = WordPressSettings

    @property
    def front_page(self) -> str:
        return f"{self.url}/wp-admin/edit.php"

    def render(self, post: Post) -> str:
        return Document.of(post).dump()

    def preview(self, payload: str) -> str:
        document = Document.load(payload)
        fields = {
            gettext("Title"): document.title,
            gettext("Slug"): document.slug,
            gettext("Excerpt"): document.summary,
            gettext("Tags"): ", ".join(document.tags),
            gettext("Featured image"): document.cover_url,
            gettext("Images for the media library"): len(document.images),
        }
        lines = [f"{label}: {value}" for label, value in fields.items() if value]
        return "\n".join([*lines, "", document.body])

    def needs_preparing(self, parcel: Parcel) -> bool:
        if parcel.is_update and not self.can_update(parcel.remote):
            return False
        return not parcel.remote.id or any(preparation.chores(parcel))

    async def prepare(self, parcel: Parcel) -> Outcome:
        if parcel.is_update and not parcel.remote.id:
            step = finding.find_by_link
        elif any(preparation.chores(parcel)):
            step = preparation.do_chores
        else:
            step = preparation.make_draft
        try:
            return await step(self._client(), parcel)
        except Failure as failure:
            return failure.outcome

    async def send(self, parcel: Parcel) -> Outcome:
        return await writing.publish(self._client(), parcel)

    def can_update(self, remote: RemotePost) -> bool:
        return bool(remote.id or remote.url)

    def remote_id_from(self, url: str) -> str:
        """From a short link, or from the address of WordPress's own editor."""
        link = urlsplit(url)
        query = parse_qs(link.query)
        (number, *_rest) = query.get("p") or query.get("post") or [""]
        ours = link.hostname == urlsplit(self.url).hostname
        return number if ours and number.isascii() and number.isdecimal() else ""

    @property
    def can_look_up(self) -> bool:
        return True

    async def lookup(self, parcel: Parcel) -> Outcome:
        return await writing.look_up(self._client(), parcel)

    async def check(self) -> Outcome:
        try:
            me = await self._client().get("users/me", "id,capabilities")
        except Failure as failure:
            stranger = failure.outcome.reason == NOT_WORDPRESS
            return replace(failure.outcome, result=Result.REFUSED) if stranger else failure.outcome
        if all(me.body["capabilities"].get(right) for right in NEEDED_RIGHTS):
            return me.reply.outcome(Result.ACCEPTED)
        return me.reply.outcome(Result.REFUSED, FORBIDDEN)

    def _client(self) -> Client:
        username, password = self.options["username"], self.credentials["password"]
        return Client(self.url, username, password, self.timeout)
