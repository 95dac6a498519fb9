"""The ASGI application: Django, wrapped in the ASGI middleware and a lifespan handler."""

import asyncio
import gc
from typing import Any

from django.core.asgi import get_asgi_application

from config.cli import load_settings
from config.middleware import limit_body_size, share_stream_thread

# A full garbage collection traverses every open stream, so keep it rare while thousands connect.
gc.set_threshold(10_000)
load_settings()

django_application = limit_body_size(share_stream_thread(get_asgi_application()))


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] == "lifespan":
        await _run_lifespan(receive, send)
    else:
        await django_application(scope, receive, send)


async def _run_lifespan(receive: Any, send: Any) -> None:
    """Run the heartbeat and the fallback alert loop, which monitors Celery, until shutdown.

    Django does not implement the ASGI lifespan protocol.
    """
    # These modules import models, so they cannot be imported before Django is set up.
    from ops.monitoring.alerts import run_fallback_alert_loop
    from outbound.telemetry.heartbeat import run_heartbeat_loop

    await receive()
    async with asyncio.TaskGroup() as group:
        heartbeat_task = group.create_task(run_heartbeat_loop("web"))
        alert_task = group.create_task(run_fallback_alert_loop())
        await send({"type": "lifespan.startup.complete"})
        await receive()
        heartbeat_task.cancel()
        alert_task.cancel()
    await send({"type": "lifespan.shutdown.complete"})
