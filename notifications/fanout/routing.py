"""Selects the template and the channels for a recipient."""

from dataclasses import dataclass

from notifications.channels.registry import CHANNELS, PROVIDERS, get_unconfigured_channels
from notifications.kinds.registry import NotificationKind
from notifications.models import SkipReason
from notifications.preferences.recipients import ChannelPreferences
from notifications.preferences.resolver import get_skip_reason
from notifications.templating.renderer import Renderer
from notifications.templating.resolver import TemplateNotResolved, TemplateResolver


@dataclass(slots=True)
class Route:
    """How one kind is delivered to all recipients with the same locale and preferences."""

    locale: str
    renderer: Renderer
    channels: list[str]
    skipped_channels: list[tuple[str, SkipReason]]


class Router:
    """Computes and caches the routes of one batch. Only `__init__` does I/O."""

    def __init__(self) -> None:
        self._templates = TemplateResolver()
        self._disabled_channels = {
            channel
            for channel in get_unconfigured_channels()
            if not PROVIDERS[channel].waits_for_provider
        }
        self._routes: dict[tuple[NotificationKind, str, ChannelPreferences], Route] = {}

    def get_route(
        self, kind: NotificationKind, requested_locale: str, preferences: ChannelPreferences
    ) -> Route:
        """Return the route of `kind` for a recipient with `requested_locale` and `preferences`.

        Raise `TemplateNotResolved` if there is no template, or if it has no body for any of the
        channels that the recipient would get.
        """
        key = (kind, requested_locale, preferences)
        if route := self._routes.get(key):
            return route

        locale, renderer = self._templates.resolve_template(kind, requested_locale)
        channels, skip_reasons = [], {}
        for channel in CHANNELS:
            if reason := get_skip_reason(kind, preferences, channel):
                skip_reasons[channel] = reason
            elif channel in self._disabled_channels:
                skip_reasons[channel] = SkipReason.NO_PROVIDER
            elif channel not in renderer.parts:
                skip_reasons[channel] = SkipReason.NO_BODY
            else:
                channels.append(channel)
        if not channels and SkipReason.NO_BODY in skip_reasons.values():
            raise TemplateNotResolved(TemplateNotResolved.NO_TEXT, kind, locale)
        route = self._routes[key] = Route(locale, renderer, channels, list(skip_reasons.items()))
        return route
