"""Decides which URLs in an article work on another host, and finds a video's watch URL."""

import re
from urllib.parse import parse_qsl, quote, urlsplit

from django.conf import settings

WEB_SCHEMES = {"http", "https"}
LINK_SCHEMES = WEB_SCHEMES | {"mailto", "tel"}
DEFAULT_PORTS = {80, 443}
UPLOAD_PATH_PATTERN = re.compile(r"/images/[0-9a-f-]{36}\.[a-z]+")

# These match the host and the path of a player's URL.
YOUTUBE_PLAYER_PATTERN = re.compile(r"(?:www\.|m\.)?youtube(?:-nocookie)?\.com/embed/([\w-]+)/?")
RUTUBE_PLAYER_PATTERN = re.compile(r"(?:www\.)?rutube\.ru/(?:play|video)/embed/([0-9a-f]{32})/?")
VK_PLAYER_PATTERN = re.compile(r"(?:www\.|m\.)?(?:vk\.com|vk\.ru|vkvideo\.ru)/video_ext\.php")


def clean_url(url: str, schemes: set[str]) -> str:
    """Return `url` if it can be published, or else an empty string.

    It must be the URL of an uploaded image, or have one of `schemes` and a host other than that of
    SITE_URL. A scheme-relative URL gets the scheme `https`.
    """
    url = f"https:{url}" if url.startswith("//") else url
    if UPLOAD_PATH_PATTERN.fullmatch(url.removeprefix(settings.SITE_URL)):
        return url
    try:
        scheme, address = urlsplit(url).scheme, _get_address(url)
    except ValueError:
        return ""
    is_external = address[0] and address != _get_address(settings.SITE_URL)
    return url if scheme in schemes and (is_external or scheme not in WEB_SCHEMES) else ""


def get_watch_url(player_url: str) -> str:
    """Return the canonical URL of the video in `player_url`, or `player_url` if it is not known."""
    parts = urlsplit(player_url)
    location = f"{parts.hostname}{parts.path}"
    query = {name: quote(value, safe="") for name, value in parse_qsl(parts.query)}
    if match := YOUTUBE_PLAYER_PATTERN.fullmatch(location):
        if match[1] == "videoseries" and "list" in query:
            return f"https://www.youtube.com/playlist?list={query['list']}"
        if match[1] not in ("videoseries", "live_stream"):
            start = f"&t={query['start']}" if "start" in query else ""
            return f"https://www.youtube.com/watch?v={match[1]}{start}"
    if match := RUTUBE_PLAYER_PATTERN.fullmatch(location):
        if "p" in query:  # The access key of an unlisted video.
            return f"https://rutube.ru/video/private/{match[1]}/?p={query['p']}"
        return f"https://rutube.ru/video/{match[1]}/"
    if VK_PLAYER_PATTERN.fullmatch(location) and {"oid", "id"} <= query.keys():
        return f"https://vkvideo.ru/video{query['oid']}_{query['id']}"
    return player_url


def _get_address(url: str) -> tuple[str, int | None]:
    """Return the host of `url`, and its port unless that is a default one."""
    parts = urlsplit(url.replace("\\", "/"))  # Browsers read a backslash as a slash.
    return (parts.hostname or "").rstrip("."), None if parts.port in DEFAULT_PORTS else parts.port
