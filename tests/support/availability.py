import os
from contextlib import contextmanager

import pytest

from ops.demo.servers.process import UnavailableError


@contextmanager
def skip_if_unavailable():
    """Turn UnavailableError into a skip, or into a failure under CI=true."""
    try:
        yield
    except UnavailableError as reason:
        if os.environ.get("CI", "").lower() in ("true", "1"):
            pytest.fail(str(reason), pytrace=False)
        pytest.skip(str(reason))
