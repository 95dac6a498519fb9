"""Converts images, players and other elements whose content is not their text."""

from collections.abc import Iterator
from urllib.parse import unquote

from publishing.content.links import WEB_SCHEMES, clean_url, get_watch_url
from publishing.content.losses import ELEMENT_MESSAGES, LossReport
from publishing.content.paragraphs import PARAGRAPH_BREAK
from publishing.content.tree import WORD_SEPARATOR, Element, Node, has_tag

MEDIA_TAGS = {"img", *ELEMENT_MESSAGES}
PLAYER_TAGS = {"audio", "embed", "iframe", "object", "video"}
# Pages that load media lazily keep its URL in a data attribute.
SOURCE_ATTRIBUTES = ("src", "data-src", "data-lazy-src", "data", "srcset")
IMAGE_ATTRIBUTES = {"src", "alt", "title", "width", "height"}


def convert_media(element: Element, losses: LossReport) -> list[Node]:
    """Return the nodes that replace `element`. Add it to `losses` if it cannot be kept."""
    if element.tag == "img":
        return _convert_image(element, losses)
    if element.tag in PLAYER_TAGS and (url := _find_source_url(element)):
        url = get_watch_url(url)
        return [PARAGRAPH_BREAK, Element("a", {"href": url}, [url]), PARAGRAPH_BREAK]
    input_type = element.get_attribute("type").lower() if element.tag == "input" else ""
    if input_type in ("checkbox", "radio"):
        return ["☑" if "checked" in element.attributes else "☐", WORD_SEPARATOR]
    if input_type != "hidden" and element.get_attribute("aria-hidden") != "true":
        losses.add_element(element.tag)
    return [WORD_SEPARATOR]


def _convert_image(image: Element, losses: LossReport) -> list[Node]:
    alt = image.get_attribute("alt")
    # Messengers display each emoji as an image.
    if alt and not alt.isascii() and "emoji" in image.get_attribute("class"):
        return [alt]
    if url := _find_source_url(image):
        attributes = image.attributes | {"src": url}
        return [Element("img", {k: v for k, v in attributes.items() if k in IMAGE_ATTRIBUTES})]
    source = image.get_attribute("src").replace("\\", "/")
    file_name = "" if source.startswith(("data:", "blob:")) else source.rpartition("/")[2]
    losses.add_image(alt or unquote(file_name))
    return [WORD_SEPARATOR]


def _find_source_url(element: Element) -> str:
    """Return the first source URL of `element` that can be published, or an empty string."""
    urls = (clean_url(url, WEB_SCHEMES) for url in _iterate_source_urls(element))
    return next(filter(None, urls), "")


def _iterate_source_urls(element: Element) -> Iterator[str]:
    for node in [element, *element.children]:
        if isinstance(node, Element) and (node is element or has_tag(node, "source", "embed")):
            for name in SOURCE_ATTRIBUTES:
                value = node.get_attribute(name)
                yield value.partition(" ")[0].rstrip(",") if name == "srcset" else value
