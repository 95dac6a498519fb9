"""A strict parser for Telegram's `parse_mode=HTML` subset."""

import re
from dataclasses import dataclass

SUPPORTED_TAGS = frozenset(
    {"b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "a", "code", "pre", "blockquote"}
    | {"span", "tg-spoiler", "tg-emoji"}
)
MAX_ENTITY_COUNT = 100
NAMED_ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"'}

_TOKEN = re.compile(
    r"""<(?P<end>/?)(?P<tag>[\w-]*)(?P<attributes>(?:"[^"]*"|'[^']*'|[^<>"'])*)(?P<closed>>?)"""
    r"|(?P<text>[^<]+)"
)
_ENTITY = re.compile(r"&(lt|gt|amp|quot|#\d{1,7}|#x[0-9a-fA-F]{1,5});")
_SUPPORTED_URL = re.compile(r"tg:|https?://[^/?#]*\.", re.IGNORECASE)
_HREF = re.compile(r"""href\s*=\s*(["'])(.*?)\1""", re.DOTALL)


@dataclass(frozen=True)
class Entity:
    url: str = ""

    @property
    def byte_count(self) -> int:
        """Three 32-bit integers, and for a link its URL with a 32-bit length."""
        return 12 + (4 + len(self.url.encode()) if self.url else 0)


def parse_markup(markup: str) -> tuple[str, list[str]]:
    """Return the plain text and link URLs of `markup`. Raise ValueError if it is invalid."""
    text, entities = parse_entities(markup)
    return text, [entity.url for entity in entities if entity.url]


def parse_entities(markup: str) -> tuple[str, list[Entity]]:
    """Return the plain text and the entities of `markup`. Raise ValueError if it is invalid.

    As Telegram does, silently drop unsupported links and the entities after MAX_ENTITY_COUNT.
    """
    text, entities, open_tags = "", list[Entity](), list[str]()
    for token in _TOKEN.finditer(markup):
        if token["text"]:
            text += _unescape(token["text"])
            continue
        _check_tag(token, open_tags)
        if token["end"]:
            continue
        if token["tag"].lower() != "a":
            entities.append(Entity())
        elif (href := _HREF.search(token["attributes"])) and _SUPPORTED_URL.match(href[2]):
            entities.append(Entity(_unescape(href[2])))
    if open_tags:
        raise ValueError(f'Can\'t find end tag corresponding to start tag "{open_tags[-1]}"')
    return text, entities[:MAX_ENTITY_COUNT]


def _check_tag(token: re.Match[str], open_tags: list[str]) -> None:
    tag = token["tag"].lower()
    if not token["closed"]:
        raise ValueError("Unclosed tag")
    if token["end"]:
        if not open_tags or open_tags.pop() != tag:
            raise ValueError(f'Unmatched end tag "{tag}"')
    elif tag not in SUPPORTED_TAGS or (tag == "span" and "tg-spoiler" not in token["attributes"]):
        raise ValueError(f'Unsupported start tag "{tag}"')
    else:
        open_tags.append(tag)


def _unescape(text: str) -> str:
    """Decode numeric entities and NAMED_ENTITIES. Others, such as `&nbsp;`, are left unchanged."""

    def decode_entity(entity: re.Match[str]) -> str:
        name = entity[1]
        return NAMED_ENTITIES.get(name) or chr(
            int(name[2:], 16) if name[1] == "x" else int(name[1:])
        )

    return _ENTITY.sub(decode_entity, text)
