from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import gettext_noop

from outbound import http
from outbound.outcome import Outcome
from publishing.destinations.base import Adapter, Parcel, Post, Unfit
from publishing.destinations.fields import AddressField, SecretField


class BoardSettings(forms.Form):
    url = AddressField(label=_("Address"))
    token = SecretField(label=_("Access token"))


class Board(Adapter):
    kind = "board"
    label = _("Notice board")
    Settings = BoardSettings

    def render(self, post: Post) -> str:
        if len(post.title) > 80:
            raise Unfit(gettext_noop("The board takes titles of up to 80 characters."))
        return post.title

    async def send(self, parcel: Parcel) -> Outcome:
        return await self._call("POST", parcel.payload.encode())

    async def check(self) -> Outcome:
        return await self._call("GET")

    async def _call(self, method: str, body: bytes | None = None) -> Outcome:
        token = self.credentials["token"]
        request = http.Request(
            method=method,
            url=self.url,
            timeout=self.timeout,
            headers={"Authorization": f"Bearer {token}"},
            body=body,
            secrets=(token,),
        )
        return await http.send(request, http.read_status)
