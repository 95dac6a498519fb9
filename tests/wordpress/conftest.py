from io import BytesIO

import pytest
from PIL import Image

from ops.demo.servers.ports import HOST, find_free_port
from publishing import actions
from tests.support.availability import skip_if_unavailable
from tests.support.publishing import PublishingHarness
from tests.wordpress.blog import Blog
from tests.wordpress.proxy import ScriptedProxy
from tests.wordpress.server import WordPressServer


@pytest.fixture(scope="session")
def proxy_port():
    return find_free_port()


@pytest.fixture(scope="session")
def wordpress(tmp_path_factory, proxy_port):
    home = f"http://{HOST}:{proxy_port}"
    server = WordPressServer(tmp_path_factory.mktemp("wp"), port=find_free_port(), home=home)
    try:
        with skip_if_unavailable():
            server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def password(wordpress):
    """Return an Author's password. This lowest publishing role has its HTML filtered."""
    return wordpress.add_user("author", "author")


@pytest.fixture
def proxy(wordpress, proxy_port):
    with ScriptedProxy(wordpress.port, port=proxy_port) as server:
        yield server


@pytest.fixture
def blog(wordpress, proxy, password):
    wordpress.clear_content()
    blog = Blog(wordpress, proxy, password)
    yield blog
    blog.restore_credentials()


@pytest.fixture
def publishing(transactional_db, receiver, blog):
    publishing = PublishingHarness(receiver)
    publishing.site = actions.save_destination(publishing.manager, {"name": "Блог"} | blog.settings)
    return publishing


@pytest.fixture
def create_image(publishing, settings, tmp_path):
    def create_image(image_format="PNG"):
        file = BytesIO()
        Image.new("RGB", (8, 8), "teal").save(file, image_format)
        return actions.upload_image(publishing.editor, BytesIO(file.getvalue()))

    settings.MEDIA_ROOT = tmp_path
    return create_image
