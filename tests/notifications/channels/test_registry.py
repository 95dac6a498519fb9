import pytest

from notifications.channels.registry import CHANNELS, PROVIDERS
from notifications.kinds.registry import TEMPLATE_PARTS
from notifications.models import Channel


def test_specs_match_models():
    assert list(CHANNELS) == Channel.values
    assert list(TEMPLATE_PARTS) == ["title", *CHANNELS]


@pytest.mark.parametrize("spec", PROVIDERS.values(), ids=PROVIDERS)
def test_spec_reads_named_setting(settings, spec):
    setattr(settings, spec.setting_name, "configured")

    assert spec.get_setting() == "configured"
