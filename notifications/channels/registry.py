"""The registry of channels. Code outside a channel's own package reads the specs from here.

To add a channel, declare its `ExternalChannelSpec` and list it in `PROVIDERS`. It also needs a
value in `models.Channel`, an address column in `models.Contact`, and a body field in
`models.Template` and `TemplateSource`.
"""

from notifications.channels import email, sms, telegram
from notifications.channels.base import Adapter, ChannelSpec, ExternalChannelSpec, Listener

# It has no adapter: `notifications.inbox.delivery` delivers it inside the database.
IN_APP = ChannelSpec(name="in_app", max_body_length=5000, is_mandatory_if_critical=True)

PROVIDERS: dict[str, ExternalChannelSpec] = {
    spec.name: spec for spec in (email.SPEC, sms.SPEC, telegram.SPEC)
}
CHANNELS: dict[str, ChannelSpec] = {IN_APP.name: IN_APP, **PROVIDERS}
QUIET_HOURS_CHANNELS = frozenset(
    name for name, spec in CHANNELS.items() if spec.observes_quiet_hours
)


def is_channel_configured(channel: str) -> bool:
    """Return whether `channel` is external and has a provider in the settings."""
    return channel in PROVIDERS and bool(PROVIDERS[channel].get_setting())


def get_unconfigured_channels() -> set[str]:
    """Return the external channels that have no provider in the settings."""
    return {channel for channel in PROVIDERS if not is_channel_configured(channel)}


def get_available_channels() -> list[str]:
    """Return the channels that can deliver: in-app, and each one that has a provider."""
    return [IN_APP.name, *filter(is_channel_configured, PROVIDERS)]


def build_adapter(channel: str) -> Adapter | None:
    """Return a new adapter for `channel`, or None if it has no provider."""
    if not is_channel_configured(channel):
        return None
    spec = PROVIDERS[channel]
    return spec.adapter_factory(spec.get_setting())


def get_channel_listeners() -> list[Listener]:
    """Return the coroutine functions that receive updates from the configured providers."""
    return [spec.listener for spec in PROVIDERS.values() if spec.listener and spec.get_setting()]
