"""HTTP listener and HTML rendering for the demo's pages."""

import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from minijinja import Environment, load_from_path

from ops.demo.servers.ports import HOST

MAX_PAGE_ROWS = 200

# The pages display untrusted request bodies and emails, so scripts are disabled.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src * data:; frame-src 'self'"
)

_templates = Environment(loader=load_from_path(Path(__file__).with_name("templates")))


def render_page(template: str, **context: object) -> web.Response:
    return web.Response(
        text=_templates.render_template(template, **context),
        content_type="text/html",
        headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY},
    )


@asynccontextmanager
async def serve_http(
    routes: Iterable[web.RouteDef], port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Serve `routes` on the loopback `port` until the context exits."""
    application = web.Application(client_max_size=2**26)
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, HOST, port, ssl_context=tls, backlog=1024).start()
        yield
    finally:
        await runner.cleanup()
