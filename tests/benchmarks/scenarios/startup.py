"""The scenario `startup`: how long each command and server takes to start."""

import time
from functools import partial
from statistics import median
from urllib.request import urlopen

from tests.benchmarks import workload
from tests.benchmarks.measurement import time_call, wait_for_success, wait_until
from tests.benchmarks.report import Result

MINIMAL_DJANGO_SCRIPT = """
import django, django.conf, django.core.management, django.db.backends.postgresql.base
django.conf.settings.configure()
django.setup()
"""
COUNT_CELERY_HEARTBEATS = "SELECT count(*) FROM outbound_heartbeat WHERE process = 'celery'"


def measure_startup(environment):
    """Yield the time from launch to exit of each idle command, and until each server works."""
    installation = environment.create_installation(**environment.create_topics())
    csv_path = environment.directory / "one.csv"
    workload.write_contacts_csv(csv_path, environment.contacts[:1])
    time_command = partial(time_call, installation.run_command)
    timers = {
        "consume_crm --until-idle": partial(time_command, "consume_crm", "--until-idle"),
        "dispatch --until-idle": partial(time_command, "dispatch", "--until-idle"),
        "import_contacts": partial(time_command, "import_contacts", csv_path),
        "replay_dead_letters": partial(time_command, "replay_dead_letters"),
        "migrate": partial(time_command, "migrate"),
        "uvicorn": partial(time_web_startup, installation),
        "celery": partial(time_celery_startup, installation),
    }
    rounds = range(environment.round_count)
    baseline_seconds = median(time_call(run_minimal_django, installation) for _ in rounds)
    for name, timer in timers.items():
        seconds = median(timer() for _ in rounds)
        yield Result(f"Startup of `{name}`", seconds, "s", "Django with no apps", baseline_seconds)


def run_minimal_django(installation):
    wait_for_success(installation.start_python("django", "-c", MINIMAL_DJANGO_SCRIPT))


def time_web_startup(installation):
    """Return the seconds from launching uvicorn until it has served a page."""
    started_at = time.monotonic()
    process = installation.start_web()
    urlopen(f"{installation.url}/admin/login/").close()
    seconds = time.monotonic() - started_at
    process.kill()
    return seconds


def time_celery_startup(installation):
    """Return the seconds from launching a Celery worker until it has run a queued task."""
    celery = ("-m", "celery", "-A", "config")
    installation.execute_sql("DELETE FROM outbound_heartbeat")
    wait_for_success(installation.start_python("call", *celery, "call", "ops.tasks.heartbeat"))
    started_at = time.monotonic()
    process = installation.start_python("celery", *celery, "worker", "--beat")
    wait_until(lambda: installation.fetch_value(COUNT_CELERY_HEARTBEATS), process)
    seconds = time.monotonic() - started_at
    process.kill()
    return seconds
