"""The WordPress adapter and its settings form."""

import re
from dataclasses import replace
from ipaddress import ip_address
from urllib.parse import parse_qs, urlsplit

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from outbound.outcome import Outcome, Result
from publishing.destinations.base import Adapter, Parcel, Post, RemotePost
from publishing.destinations.fields import AddressField, SecretField
from publishing.destinations.wordpress import steps
from publishing.destinations.wordpress.client import (
    FORBIDDEN,
    NOT_WORDPRESS,
    ApiError,
    WordPressClient,
)
from publishing.destinations.wordpress.document import Document

REQUIRED_CAPABILITIES = ("publish_posts", "edit_published_posts", "upload_files")


class WordPressSettings(forms.Form):
    url = AddressField(
        label=_("Site address"), help_text=_("Its front page, such as https://example.com.")
    )
    username = forms.CharField(
        label=_("WordPress user"),
        max_length=100,
        help_text=_("The login or email of a user with the Author or Editor role."),
    )
    password = SecretField(
        label=_("Application password"),
        validators=[
            RegexValidator(
                r"^( *[A-Za-z0-9]){24}$",
                _("An application password has 24 letters and digits. It is not the login one."),
            )
        ],
        help_text=_("Make one in WordPress, under Users → Profile → Application Passwords."),
    )

    def clean_url(self) -> str:
        """Return the site's root URL. Users often paste the URL of a WordPress admin page."""
        parts = urlsplit(self.cleaned_data["url"])
        if parts.scheme == "http" and not is_private_host(parts.hostname or ""):
            raise ValidationError(_("Use https://, or the password would travel in the open."))
        path = re.sub(r"/(wp-admin|wp-json|wp-login\.php|index\.php)(/.*)?$", "", parts.path)
        return f"{parts.scheme}://{parts.netloc}{path}".rstrip("/")


class WordPressAdapter(Adapter):
    """Publishes through the REST API: creates a draft, saves its ID, then publishes by that ID.

    The only request that readers can see addresses a known post, so it is safe to repeat.
    """

    kind = "wordpress"
    label = _("WordPress")
    Settings = WordPressSettings

    @property
    def front_page(self) -> str:
        return f"{self.url}/wp-admin/edit.php"

    def render(self, post: Post) -> str:
        return Document.from_post(post).to_payload()

    def preview(self, payload: str) -> str:
        document = Document.from_payload(payload)
        fields = {
            gettext("Title"): document.title,
            gettext("Slug"): document.slug,
            gettext("Excerpt"): document.summary,
            gettext("Tags"): ", ".join(document.tags),
            gettext("Featured image"): document.cover_url,
            gettext("Images for the media library"): len(document.images),
            gettext("Embedded videos"): len(document.video_urls),
        }
        lines = [f"{label}: {value}" for label, value in fields.items() if value]
        return "\n".join([*lines, "", document.body])

    def needs_preparing(self, parcel: Parcel) -> bool:
        if parcel.is_update and not self.can_update(parcel.remote):
            return False
        return not parcel.remote.id or bool(steps.get_pending_uploads(parcel))

    async def prepare(self, parcel: Parcel) -> Outcome:
        if parcel.is_update and not parcel.remote.id:
            step = steps.resolve_post_id
        elif steps.get_pending_uploads(parcel):
            step = steps.run_pending_uploads
        else:
            step = steps.get_or_create_draft
        try:
            return await step(self.create_client(), parcel)
        except ApiError as error:
            return error.outcome

    async def send(self, parcel: Parcel) -> Outcome:
        return await steps.publish_post(self.create_client(), parcel)

    def can_update(self, remote: RemotePost) -> bool:
        return bool(remote.id or remote.url)

    def remote_id_from(self, url: str) -> str:
        """Return the post ID in a short link (`?p=`) or a WordPress editor URL (`?post=`)."""
        parts = urlsplit(url)
        query = parse_qs(parts.query)
        post_id = (query.get("p") or query.get("post") or [""])[0]
        is_same_host = parts.hostname == urlsplit(self.url).hostname
        return post_id if is_same_host and post_id.isascii() and post_id.isdecimal() else ""

    @property
    def can_look_up(self) -> bool:
        return True

    async def lookup(self, parcel: Parcel) -> Outcome:
        return await steps.look_up_post(self.create_client(), parcel)

    async def check(self) -> Outcome:
        try:
            user = await self.create_client().get_object("users/me", "id,capabilities")
        except ApiError as error:
            if error.outcome.reason == NOT_WORDPRESS:
                return replace(error.outcome, result=Result.REFUSED)
            return error.outcome
        if all(user.body["capabilities"].get(name) for name in REQUIRED_CAPABILITIES):
            return user.build_outcome(Result.ACCEPTED)
        return user.build_outcome(Result.REFUSED, FORBIDDEN)

    def create_client(self) -> WordPressClient:
        """Return a client for one step. Its `timeout` starts immediately."""
        username, password = self.options["username"], self.credentials["password"]
        return WordPressClient(self.url, username, password, self.timeout)


def is_private_host(host: str) -> bool:
    """Return whether `host` is a private IP address or a name that is not publicly resolvable."""
    try:
        return ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal", ".test"))
