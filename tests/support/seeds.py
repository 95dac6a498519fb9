import random

import factory.random
import hypothesis
import pytest

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seed_random_generators(request):
    """Seed with the test's ID, so that its data does not depend on which other tests run."""
    random.seed(request.node.nodeid)
    factory.random.reseed_random(request.node.nodeid)
