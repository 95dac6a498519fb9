import os
import shutil

import pytest
from django.conf import settings

from ops.demo.servers.process import UnavailableError
from tests.support.availability import skip_if_unavailable


@pytest.fixture
def deploy_directory():
    return settings.BASE_DIR / "ops" / "deploy"


@pytest.fixture
def find_program():
    def find_or_skip(name, *, package):
        with skip_if_unavailable():
            if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
                return path
            raise UnavailableError(f"{name} is not installed: sudo apt-get install {package}")

    return find_or_skip
