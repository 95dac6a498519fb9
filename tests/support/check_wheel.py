"""Checks an installed wheel. .ci/run runs it outside the checkout, in the wheel's virtualenv."""

import os
import re
import secrets
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import config
from ops.demo.servers.ports import HOST, find_free_port, is_listening
from ops.demo.servers.postgres import PostgresServer
from ops.demo.servers.process import Process

BIN_DIRECTORY = Path(sys.executable).parent
PASSWORD = secrets.token_hex()
# The demo needs these fakes. Any other belongs in tests/.
DEMO_FAKES = {"FakeCrmServer", "FakeHttpServer", "FakeResponse"}
TEST_ONLY_PATH = re.compile(
    r"^tests/|/(fakes|sandbox)/|\.php$|^ops/demo/.*(telegram|wordpress|proxy|smtp_responses|\.sh$)"
)


def set_up_site(database_url, site_url):
    os.environ.update(
        DATABASE_URL=database_url,
        SECRET_KEY=secrets.token_hex(),
        SITE_URL=site_url,
        DJANGO_SUPERUSER_PASSWORD=PASSWORD,
    )
    subprocess.run([BIN_DIRECTORY / "vestnik", "migrate", "--verbosity=0"], check=True)
    user = ["--username=admin", "--email=admin@example.com"]
    subprocess.run([BIN_DIRECTORY / "vestnik", "createsuperuser", "--no-input", *user], check=True)


def check_admin_pages(site_url):
    """Log in, then request each page linked from the admin index, and their static files."""
    browser = build_opener(HTTPCookieProcessor(), ProxyHandler({}))

    def fetch_page(path, form=None):
        with browser.open(site_url + path, form and urlencode(form).encode(), 30) as response:
            return response.read().decode(errors="replace")

    login = fetch_page("/admin/login/")
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', login)[1]
    form = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": token}
    index_page = fetch_page("/admin/login/?next=/admin/", form)
    assert "/admin/logout/" in index_page, "The superuser could not log in."
    browser.addheaders = [("Accept-Language", "ru")]
    assert "Вестник" in fetch_page("/admin/"), "The admin is not translated."
    pages = [
        login,
        index_page,
        *map(fetch_page, set(re.findall(r'href="(/admin/[\w/]*)"', index_page))),
    ]
    static_files = set(re.findall(r'"(/static/[^"]+\.\w+)"', "".join(pages)))
    assert static_files, "The admin names no static files."
    for path in static_files:
        fetch_page(path)
    sys.stdout.write(f"The wheel serves {len(pages)} pages and {len(static_files)} static files.\n")


def check_contents():
    package = Path(config.__file__).parent
    assert package.is_relative_to(sys.prefix), "This is not the installed wheel."
    for catalog in package.rglob("*.po"):
        assert catalog.with_suffix(".mo").exists(), f"{catalog} is not compiled."


def check_no_test_code():
    paths = files("vestnik")
    test_paths = [path for path in paths if TEST_ONLY_PATH.search(path.as_posix())]
    assert not test_paths, f"The wheel contains test-only files: {test_paths}"
    source = "\n".join(path.read_text() for path in paths if path.suffix == ".py")
    fakes = set(re.findall(r"^class (Fake\w+)", source, re.MULTILINE))
    assert fakes == DEMO_FAKES, f"The wheel's fakes are {fakes}, expected {DEMO_FAKES}."


def check_serving(postgres):
    port = find_free_port()
    site_url = f"http://{HOST}:{port}"
    set_up_site(postgres.url, site_url)
    web = Process(
        [BIN_DIRECTORY / "uvicorn", "config.asgi:application", f"--port={port}"], Path("web.log")
    )
    try:
        web.wait_until_ready(lambda: is_listening(port), name="uvicorn")
        check_admin_pages(site_url)
    except Exception:
        sys.stderr.write(web.output)
        raise
    finally:
        web.stop()


if __name__ == "__main__":
    check_contents()
    check_no_test_code()
    server = PostgresServer(Path(tempfile.mkdtemp(prefix="vestnik-postgres-")))
    try:
        server.start()
        check_serving(server)
    finally:
        server.destroy()
