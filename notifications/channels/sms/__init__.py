"""The SMS channel. The scheme of `SMS_URL` selects the provider's adapter from `SCHEMES`."""

from urllib.parse import urlsplit

from django.conf import settings

from notifications.channels.base import ExternalChannelSpec
from notifications.channels.sms.base import SmsAdapter
from notifications.channels.sms.gateway import GatewayAdapter
from notifications.channels.sms.smsru import SmsRuAdapter
from notifications.channels.sms.twilio import TwilioAdapter

SCHEMES: dict[str, type[SmsAdapter]] = {
    "https": GatewayAdapter,
    "http": GatewayAdapter,
    "twilio": TwilioAdapter,
    "smsru": SmsRuAdapter,
}


def build_sms_adapter(url: str) -> SmsAdapter:
    """Return the adapter for the scheme of `url`."""
    return SCHEMES[urlsplit(url).scheme](url)


SPEC = ExternalChannelSpec(
    name="sms",
    setting_name="SMS_URL",
    get_setting=lambda: settings.SMS_URL,
    adapter_factory=build_sms_adapter,
    address_field="phone",
    max_body_length=1600,
    is_enabled_by_default=False,
    observes_quiet_hours=True,
)
