"""Describes the content that was removed from an article's HTML."""

from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

MAX_REPORTED_LOSSES = 10
MAX_QUOTE_LENGTH = 60

ELEMENT_MESSAGES = {
    **dict.fromkeys(
        ("audio", "embed", "iframe", "object", "video"),
        gettext_lazy("An embedded player or page with no public address cannot be kept."),
    ),
    **dict.fromkeys(
        ("canvas", "svg"), gettext_lazy("A drawing cannot be kept. Upload it as an image.")
    ),
    **dict.fromkeys(("input", "select"), gettext_lazy("A form field cannot be kept.")),
    "math": gettext_lazy("A formula cannot be kept. Type it, or upload it as an image."),
}


class LossReport:
    """Collects one translated sentence for each loss, in document order."""

    def __init__(self) -> None:
        self._messages: list[str] = []
        self._preceding_text = ""

    def append_text(self, text: str) -> None:
        """Record `text` as preceding the next loss, so that its message can locate it."""
        self._preceding_text = (self._preceding_text + text)[-4 * MAX_QUOTE_LENGTH :]

    def add_link(self, text: str, url: str) -> None:
        message = _(
            "The link from “%(text)s” to %(url)s cannot be kept. Use a full http, https, mailto "
            "or tel address outside Vestnik."
        )
        self._messages.append(message % {"text": _truncate(text), "url": _truncate(url)})

    def add_image(self, name: str) -> None:
        if name:
            message = _("The image “%(name)s” cannot be kept. Upload it as a file.")
            self._add_with_location(message % {"name": _truncate(name)})
        else:
            self._add_with_location(_("An image cannot be kept. Upload it as a file."))

    def add_element(self, tag: str) -> None:
        self._add_with_location(str(ELEMENT_MESSAGES[tag]))

    def list_messages(self) -> list[str]:
        """Return the first MAX_REPORTED_LOSSES messages, and one that counts the rest."""
        messages = self._messages[:MAX_REPORTED_LOSSES]
        if omitted_count := len(self._messages) - len(messages):
            message = _("Other parts that cannot be kept: %(count)s.")
            messages.append(message % {"count": omitted_count})
        return messages

    def _add_with_location(self, message: str) -> None:
        if words := " ".join(self._preceding_text.split()[-6:])[-MAX_QUOTE_LENGTH:]:
            message += " " + _("It comes after “%(text)s”.") % {"text": words}
        self._messages.append(message)


def _truncate(text: str) -> str:
    return Truncator(text[: 2 * MAX_QUOTE_LENGTH]).chars(MAX_QUOTE_LENGTH)
