"""`manage.py dispatch`: run the dispatcher process."""

import asyncio
import signal
import threading
from argparse import ArgumentParser
from typing import Any

import uvloop
from django.core.management.base import BaseCommand

from config.common.db import limit_idle_transactions
from ops.dispatcher import build_worker
from outbound.worker.worker import Worker


class Command(BaseCommand):
    help = "Sends publications, notifications and outgoing Kafka events."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--until-idle", action="store_true", help="exit once nothing is due")

    @limit_idle_transactions()
    def handle(self, *args: Any, until_idle: bool, **options: Any) -> None:
        uvloop.run(run_worker(build_worker(until_idle=until_idle)))


async def run_worker(worker: Worker) -> None:
    """Run `worker`. In the main thread, SIGTERM and SIGINT stop it gracefully."""
    if threading.current_thread() is threading.main_thread():
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop_signal, worker.stop)
    await worker.run()
