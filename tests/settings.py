"""The production settings with a fixed environment. The fixtures point them at private servers."""

import os

os.environ["DATABASE_URL"] = "postgres://%2Fnonexistent/vestnik"
os.environ["SECRET_KEY"] = "a-key-that-only-the-tests-ever-use-0123456789abcdef"
os.environ["SITE_URL"] = "http://testserver"
os.environ["ANNOUNCEMENT_DELAY_SECONDS"] = "0"
os.environ["OUTBOUND_PRIVATE_HOSTS"] = "127.0.0.1,localhost"
# Subprocesses and the browser inherit the environment, and must also connect directly.
for _name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[_name]

from config.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# This middleware scans all static files for each new test client. `live_server` serves them
# itself, and subprocesses use the production settings.
MIDDLEWARE.remove("servestatic.middleware.ServeStaticMiddleware")  # noqa: F405
