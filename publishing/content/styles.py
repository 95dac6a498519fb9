"""Reads the meaning of an element from its inline CSS and its ARIA attributes."""

import re

from publishing.content.tree import HEADING_TAGS, Element

TAG_ALIASES = {
    **dict.fromkeys(("del", "strike"), "s"),
    **dict.fromkeys(("cite", "dfn", "var"), "em"),
    **dict.fromkeys(("kbd", "samp", "tt"), "code"),
    **dict.fromkeys(("listing", "plaintext", "xmp"), "pre"),
    **dict.fromkeys(("dir", "menu"), "ul"),
    "ins": "u",
    "tfoot": "tbody",
}
# For each formatting tag: the CSS properties that imply it, and a pattern for their value.
FORMATTING_STYLES = {
    "strong": (("font-weight",), re.compile(r"bold|[6-9]00")),
    "em": (("font-style",), re.compile(r"italic|oblique")),
    "u": (("text-decoration", "text-decoration-line"), re.compile(r"underline")),
    "s": (("text-decoration", "text-decoration-line"), re.compile(r"line-through")),
    "sup": (("vertical-align",), re.compile(r"super")),
    "sub": (("vertical-align",), re.compile(r"sub")),
}
# The formatting tag that an element makes redundant in its content.
IMPLIED_FORMATTING = {
    **{tag: tag for tag in FORMATTING_STYLES},
    **dict.fromkeys(("b", "th", *HEADING_TAGS), "strong"),
    "i": "em",
    "a": "u",
}
# Block elements that an article cannot contain.
UNSUPPORTED_BLOCK_TAGS = {"address", "article", "aside", "center", "dd", "details", "dialog", "dl"}
UNSUPPORTED_BLOCK_TAGS |= {"dt", "fieldset", "footer", "form", "header", "hgroup", "legend"}
UNSUPPORTED_BLOCK_TAGS |= {"main", "nav", "search", "section", "summary"}
BLOCK_DISPLAYS = {"block", "flex", "flow-root", "grid", "list-item", "table", "table-row"}
SEPARATE_DISPLAYS = {"inline-block", "inline-flex", "inline-grid", "none", "table-cell"}
SEPARATE_TAGS = {"button", "label", "option", "rt", "textarea"}
SPACING_PROPERTIES = ("margin-left", "margin-right", "padding-left", "padding-right")


def get_semantic_tag(element: Element) -> str:
    """Return the tag that has the meaning of `element`."""
    if element.tag in ("p", "div"):
        level = element.style.get("mso-outline-level", "")
        if element.get_attribute("role") == "heading":
            level = element.get_attribute("aria-level") or "2"
        elif element.has_class("MsoTitle"):
            level = "1"
        if f"h{level}" in HEADING_TAGS:
            return f"h{level}"
    # Google Docs wraps the whole clipboard in such an element.
    if element.tag in ("b", "strong") and element.style.get("font-weight") in ("normal", "400"):
        return "span"
    return TAG_ALIASES.get(element.tag, element.tag)


def list_formatting_tags(element: Element, inherited: tuple[str, ...]) -> tuple[str, ...]:
    """Return the formatting tags for the CSS of `element`, given those `inherited` by it."""
    if "style" not in element.attributes:
        return inherited
    # A descendant can reset the font, but not a text decoration.
    reset_tags = [tag for tag in ("strong", "em") if FORMATTING_STYLES[tag][0][0] in element.style]
    return tuple(
        tag
        for tag, (names, pattern) in FORMATTING_STYLES.items()
        if (tag in inherited and tag not in reset_tags)
        or any(pattern.search(element.style.get(name, "")) for name in names)
    )


def get_direction(element: Element) -> str:
    """Return the text direction that `element` sets, or an empty string."""
    if (direction := element.get_attribute("dir").lower()) in ("ltr", "rtl", "auto"):
        return direction
    return "rtl" if element.style.get("direction") == "rtl" else ""


def is_displayed_as_block(element: Element) -> bool:
    return element.tag in UNSUPPORTED_BLOCK_TAGS or element.style.get("display") in BLOCK_DISPLAYS


def is_separate_word(element: Element) -> bool:
    """Return whether the inline `element` is visually separated from the adjacent text."""
    return (
        element.tag in SEPARATE_TAGS
        or "hidden" in element.attributes
        or element.style.get("display") in SEPARATE_DISPLAYS
        or any(re.match(r"[0.]*[1-9]", element.style.get(name, "")) for name in SPACING_PROPERTIES)
    )


def has_separate_children(element: Element) -> bool:
    """Return whether `element` is a flex or grid container."""
    return element.style.get("display", "").removeprefix("inline-") in ("flex", "grid")


def preserves_newlines(element: Element, inherited: bool) -> bool:
    """Return whether a newline in the text of `element` is displayed as a line break."""
    value = element.style.get("white-space") or element.style.get("white-space-collapse")
    return value.startswith(("pre", "break-spaces")) if value else inherited
